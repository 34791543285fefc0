//! Heightmaps as files.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail};
use serde_json::json;
use setdress_model::{Command, Id, Kind, Op, field, schema::world::MAX_SAMPLES};
use setdress_sdk::Remote;
use setdress_world::{ByteOrder, Heightmap, Notes, RawError, edit};

use super::{evaluate, find, load, numbers, submit, upload};
use crate::{
    commands::Context,
    files,
    output::{counted, message},
    source::{LevelSource, Loaded},
};

/// Whether the name says that a file is bare 16-bit values, as terrain tools write them.
fn is_raw(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("raw") || it.eq_ignore_ascii_case("r16"))
}

fn size(text: &str) -> Result<[u32; 2], String> {
    let (columns, rows) = text.split_once(['x', 'X']).unwrap_or((text, text));
    let count =
        |text: &str| text.trim().parse().ok().filter(|count| (2..=MAX_SAMPLES as u32).contains(count));
    let both = count(columns).zip(count(rows)).map(Into::into);
    both.ok_or_else(|| format!("expected a count from 2 to {MAX_SAMPLES}, or two such as 513x257"))
}

fn byte_order(text: &str) -> Result<ByteOrder, &'static str> {
    match text {
        "little" => Ok(ByteOrder::Little),
        "big" => Ok(ByteOrder::Big),
        _ => Err("expected little or big"),
    }
}

fn ask_for_range(path: &Path) -> String {
    format!(
        "{} does not say how high it is; give the heights of its black and white with --range LOW,HIGH",
        path.display()
    )
}

/// A heightmap as it was read.
struct File {
    heights: Heightmap,
    /// The file itself, if it is an image and still has those heights.
    image: Option<Vec<u8>>,
    notes: Option<Notes>,
}

impl File {
    fn size(&self) -> [u32; 2] {
        [self.heights.columns as u32, self.heights.rows as u32]
    }

    /// Uploads it, and has `command` give it to a terrain.
    async fn set_fields(self, command: Command, remote: &Remote, range: [f32; 2]) -> Result<Command> {
        let image = self.image.map_or_else(|| self.heights.to_png(None), Ok)?;
        Ok(command.set(field::HEIGHTMAP, upload(remote, image).await?).set(field::HEIGHT_RANGE, range))
    }
}

/// The shape of a terrain.
#[derive(clap::Args)]
pub struct Grid {
    /// How many heights there are along X and Z, such as 513 or 513x257 [default: the terrain's, the heightmap's, or 257]
    #[arg(long, value_name = "COLUMNSxROWS", value_parser = size)]
    size: Option<[u32; 2]>,
    /// The metres from one height to the next [default: the terrain's, what `export` wrote in the heightmap, or 1]
    #[arg(long)]
    spacing: Option<f32>,
    /// The heights of the heightmap's black and white [default: what `export` wrote in it]
    #[arg(long, value_name = "LOW,HIGH", value_parser = numbers::<2>, allow_hyphen_values = true)]
    range: Option<[f32; 2]>,
    /// Of a .raw or .r16 [default: the one that gives smooth ground]
    #[arg(long, value_name = "little|big", value_parser = byte_order)]
    byte_order: Option<ByteOrder>,
}

impl Grid {
    /// Sets the fields of a new terrain, and uploads its heightmap if it has one.
    pub async fn create(
        mut self,
        command: Command,
        remote: &Remote,
        heightmap: Option<&Path>,
    ) -> Result<Command> {
        let Some(path) = heightmap else {
            return Ok(self.set_fields(command).set(field::HEIGHT_RANGE, self.range));
        };
        let file = self.read(path, None)?;
        let range = self.stated_range(&file).with_context(|| ask_for_range(path))?;
        self.size = self.size.or(Some(file.size()));
        self.spacing = self.spacing.or(file.notes.as_ref().map(|notes| notes.spacing));
        file.set_fields(self.set_fields(command), remote, range).await
    }

    fn set_fields(&self, command: Command) -> Command {
        (command.set(field::COLUMNS, self.size.map(|it| it[0])).set(field::ROWS, self.size.map(|it| it[1])))
            .set(field::SPACING, self.spacing)
    }

    fn stated_range(&self, file: &File) -> Option<[f32; 2]> {
        self.range.or(file.notes.as_ref().map(|notes| notes.range))
    }

    /// `grid` is the size of the terrain that the file is for.
    fn read(&self, path: &Path, grid: Option<[u32; 2]>) -> Result<File> {
        let (file, name) = (files::read(path)?, path.display());
        if !is_raw(path) {
            let heights = Heightmap::decode(&file).map_err(|why| anyhow!("{name} is no heightmap: {why}"))?;
            return Ok(File { heights, notes: Heightmap::notes(&file), image: Some(file) });
        }
        let [size, grid] = [self.size, grid].map(|size| Some(size?.map(|count| count as usize)));
        let (heights, order) = Heightmap::from_raw(&file, size, grid, self.byte_order).map_err(|why| {
            let option = if why == RawError::UnclearByteOrder { "--byte-order" } else { "--size" };
            anyhow!("cannot read {name}: {why}; give its {option}")
        })?;
        if size.is_none() || self.byte_order.is_none() {
            let (Heightmap { columns, rows, .. }, order) = (&heights, format!("{order:?}").to_lowercase());
            message(format_args!(
                "Read {name} as {columns}x{rows} {order}-endian heights; --size and --byte-order change that."
            ));
        }
        Ok(File { heights, image: None, notes: None })
    }
}

/// Replace the heights that the strokes apply to
#[derive(clap::Args)]
pub struct Import {
    level: String,
    /// A greyscale PNG, or a .raw or .r16 of 16-bit values
    file: PathBuf,
    #[command(flatten)]
    grid: Grid,
    /// Delete all strokes that change heights [default: those that `export` noted in the file]
    #[arg(long)]
    clear: bool,
    /// Keep them all, to apply over the new heights
    #[arg(long, conflicts_with = "clear")]
    keep: bool,
}

impl Import {
    /// The terrain keeps its extent, so that its strokes and roads stay where they were on it.
    pub async fn run(self, context: &Context, terrain: Option<&str>) -> Result<()> {
        let (loaded, remote) = (load(context, &self.level).await?, context.connection.level(&self.level)?);
        let id = find(&loaded.level, &[Kind::Terrain], terrain)?;
        let grid @ [across, down] = edit::size(&loaded.level, id);
        let mut file = self.grid.read(&self.file, Some(grid))?;
        let mut range = self.range(&loaded, id, &file).await?;
        let included = self.included_strokes(&loaded, id, &file)?;
        let own @ [columns, rows] = file.size();
        if own != grid && self.grid.size.is_none() {
            message(format_args!(
                "Its {columns}x{rows} heights are stretched over the terrain's {across}x{down}; --size and --spacing change that."
            ));
        }
        if loaded.level.live_children(Some(id)).any(|child| loaded.level.kind(child) == Some(Kind::Road)) {
            let level = edit::with_sculpting(&loaded.level, id, &included);
            let exported = evaluate(&Loaded { level, ..loaded.clone() }).await?;
            let known = file.notes.as_ref().is_some_and(|notes| notes.terrain == Some(id));
            if let Some(bare) =
                exported.terrain(id).and_then(|it| it.without_roads(&file.heights, range, known))
            {
                (file.heights, range, file.image) = (bare.0, bare.1, None);
            }
        }
        let update = file.set_fields(self.grid.set_fields(Command::update(id)), &remote, range).await?;
        let delete = (!included.is_empty()).then(|| Command::new(Op::Delete, included));
        let commands = [update].into_iter().chain(delete);
        let name = self.file.file_name().unwrap_or_default().to_string_lossy();
        submit(context, &self.level, loaded.edit(format!("Import {name:.200}"), commands)).await
    }

    /// A file that states no range has the terrain's own, if an export of the terrain would have that too.
    async fn range(&self, loaded: &Loaded, id: Id, file: &File) -> Result<[f32; 2]> {
        if let Some(range) = self.grid.stated_range(file) {
            return Ok(range);
        }
        let (world, question) = (evaluate(loaded).await?, ask_for_range(&self.file));
        let Some(terrain) = world.terrain(id) else { bail!(question) };
        let range @ [low, high] = terrain.export_range();
        if terrain.own_range() != Some(range) {
            bail!("{question}. An export of {} has --range {low},{high} now", loaded.level.title(id));
        }
        Ok(range)
    }

    /// The strokes to delete, since the new heights include them.
    fn included_strokes(&self, Loaded { level, .. }: &Loaded, id: Id, file: &File) -> Result<Vec<Id>> {
        let all = edit::sculpting(level, id);
        match edit::included_strokes(level, id, file.notes.as_ref()) {
            _ if self.clear => Ok(all),
            _ if self.keep => Ok(Vec::new()),
            Some(included) => Ok(included),
            None => bail!(
                "{} does not say whether its heights include the {} of {}; add --clear if they do, or --keep to sculpt the new heights with them",
                self.file.display(),
                counted(all.len(), "sculpting stroke"),
                level.title(id)
            ),
        }
    }
}

/// Write the heights, with strokes and roads applied, in 16 bits
#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    source: LevelSource,
    /// A .png, or a .raw or .r16 of little-endian values
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
}

impl Export {
    pub async fn run(self, context: &Context, terrain: Option<&str>) -> Result<()> {
        let (path, file) = (&self.output, self.output.display().to_string());
        if !is_raw(path) && path.extension().is_none_or(|it| !it.eq_ignore_ascii_case("png")) {
            bail!("{file} must end in .png, .raw or .r16, which says what to write");
        }
        let loaded = self.source.load(context).await?;
        let id = find(&loaded.level, &[Kind::Terrain], terrain)?;
        let (heights, notes) = edit::placed_terrain(&evaluate(&loaded).await?, id)?.heightmap();
        let Notes { range: range @ [low, high], spacing, .. } = notes;
        let bytes = if is_raw(path) { heights.to_raw() } else { heights.to_png(Some(notes))? };
        files::write(path, &bytes)?;
        let Heightmap { columns, rows, .. } = heights;
        let result = json!({"file": file, "revision": loaded.revision, "columns": columns, "rows": rows, "spacing": spacing, "range": range});
        context.output.print(&result, |_| {
            [format!("Wrote {file} (--size {columns}x{rows} --spacing {spacing} --range {low},{high}).")]
        })
    }
}
