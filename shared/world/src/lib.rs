//! What a level's strokes and rules come to: terrain in tiles, and the instances scattered on it.
