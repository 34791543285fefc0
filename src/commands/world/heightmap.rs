//! Heightmaps as files.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail};
use serde_json::json;
use setdress_model::{Command, Kind, field, schema::world::MAX_SAMPLES};
use setdress_sdk::Remote;
use setdress_world::{Heightmap, Scale, edit};

use super::{evaluate, find, numbers, upload};
use crate::{commands::Context, files, output::message, source::LevelSource};

/// Whether the name says that a file is bare 16-bit little-endian values, as terrain tools write them.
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

/// The shape of a terrain.
#[derive(clap::Args)]
pub struct Grid {
    /// How many heights there are along X and Z, such as 513 or 513x257 [default: the terrain's, the heightmap's, or 257]
    #[arg(long, value_name = "COLUMNSxROWS", value_parser = size)]
    size: Option<[u32; 2]>,
    /// The metres from one height to the next [default: the terrain's, what `export` wrote in the heightmap, or 1]
    #[arg(long)]
    spacing: Option<f32>,
    /// The heights of the heightmap's black and white [default: what `export` wrote in it, or 0,100]
    #[arg(long, value_name = "LOW,HIGH", value_parser = numbers::<2>, allow_hyphen_values = true)]
    range: Option<[f32; 2]>,
}

impl Grid {
    /// Sets the terrain's fields in `command`, and uploads the heightmap if there is one. A terrain that has a
    /// `grid` already keeps its extent, so that its strokes and roads stay where they were on it.
    pub async fn set_fields(
        &self,
        command: Command,
        remote: &Remote,
        heightmap: Option<&Path>,
        grid: Option<[u32; 2]>,
    ) -> Result<Command> {
        let (mut size, mut range, mut spacing, mut blob) = (self.size, self.range, self.spacing, None);
        if let Some(path) = heightmap {
            let (heights, file) =
                self.read(path, grid).with_context(|| format!("{} is no heightmap", path.display()))?;
            let own @ [columns, rows] = [heights.columns as u32, heights.rows as u32];
            let scale = Heightmap::stated_scale(&file);
            range = range.or(scale.map(|it| it.range));
            match grid {
                None => (size, spacing) = (size.or(Some(own)), spacing.or(scale.map(|it| it.spacing))),
                Some(grid @ [across, down]) if size.is_none() && grid != own => message(format_args!(
                    "Its {columns}x{rows} heights are stretched over the terrain's {across}x{down}; --size and --spacing change that."
                )),
                Some(_) => {}
            }
            blob = Some(upload(remote, file).await?);
        }
        Ok((command.set(field::COLUMNS, size.map(|it| it[0])).set(field::ROWS, size.map(|it| it[1])))
            .set(field::SPACING, spacing)
            .set(field::HEIGHT_RANGE, range)
            .set(field::HEIGHTMAP, blob))
    }

    /// The heights, and an image file of them.
    fn read(&self, path: &Path, grid: Option<[u32; 2]>) -> Result<(Heightmap, Vec<u8>)> {
        let file = files::read(path)?;
        if !is_raw(path) {
            return Ok((Heightmap::decode(&file).map_err(|why| anyhow!(why))?, file));
        }
        let side = (file.len() / 2).isqrt();
        let fitting = grid.filter(|[columns, rows]| (columns * rows * 2) as usize == file.len());
        let [columns, rows] =
            self.size.or(fitting).map_or([side; 2], |size| size.map(|count| count as usize));
        let heights = Heightmap::from_raw(&file, [columns, rows]).with_context(|| {
            format!("its {} bytes are not {columns}x{rows} heights of 16 bits; give its --size", file.len())
        })?;
        let image = heights.to_png(None)?;
        Ok((heights, image))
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
        let (heights, scale @ Scale { range: range @ [low, high], spacing }) =
            edit::placed_terrain(&evaluate(&loaded).await?, id)?.heightmap();
        let bytes = if is_raw(path) { heights.to_raw() } else { heights.to_png(Some(scale))? };
        files::write(path, &bytes)?;
        let Heightmap { columns, rows, .. } = heights;
        let result = json!({"file": file, "revision": loaded.revision, "columns": columns, "rows": rows, "spacing": spacing, "range": range});
        context.output.print(&result, |_| {
            [format!("Wrote {file} (--size {columns}x{rows} --spacing {spacing} --range {low},{high}).")]
        })
    }
}
