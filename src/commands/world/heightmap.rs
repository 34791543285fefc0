//! Heightmaps as files.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail};
use serde_json::json;
use setdress_blob::missing_content;
use setdress_model::{BlobHash, Command, Edit, Kind, field, schema::world::MAX_SAMPLES, shown_path};
use setdress_sdk::{
    Remote,
    api::{HeightmapImport, HeightmapPlan},
};
use setdress_world::{ByteOrder, Heightmap, HeightmapMetadata, RawError, edit};

use super::{evaluate, find, load, numbers, submit, upload};
use crate::{
    commands::Context,
    files,
    output::{counted, message},
    source::LevelSource,
};

/// Whether the name says that a file is bare values, as terrain tools write them.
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

fn range(text: &str) -> Result<[f32; 2], String> {
    let range @ [low, high] = numbers(text)?;
    if low > high { Err("expected the lower height first".to_owned()) } else { Ok(range) }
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
        shown_path(path)
    )
}

/// A heightmap as it was read.
struct File {
    heights: Heightmap,
    /// The file itself, if it is an image.
    image: Option<Vec<u8>>,
    notes: Option<HeightmapMetadata>,
}

impl File {
    fn size(&self) -> [u32; 2] {
        [self.heights.columns as u32, self.heights.rows as u32]
    }

    async fn upload(self, remote: &Remote) -> Result<BlobHash> {
        upload(remote, self.image.map_or_else(|| self.heights.to_png(None), Ok)?).await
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
    #[arg(long, value_name = "LOW,HIGH", value_parser = range, allow_hyphen_values = true)]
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
        let noted = file.notes.as_ref().map(|notes| notes.range);
        let range = self.range.or(noted).with_context(|| ask_for_range(path))?;
        self.size = self.size.or(Some(file.size()));
        self.spacing = self.spacing.or(file.notes.as_ref().map(|notes| notes.spacing));
        let heightmap = file.upload(remote).await?;
        Ok(self.set_fields(command).set(field::HEIGHTMAP, heightmap).set(field::HEIGHT_RANGE, range))
    }

    fn set_fields(&self, command: Command) -> Command {
        (command.set(field::COLUMNS, self.size.map(|it| it[0])).set(field::ROWS, self.size.map(|it| it[1])))
            .set(field::SPACING, self.spacing)
    }

    /// `grid` is the size of the terrain that the file is for.
    fn read(&self, path: &Path, grid: Option<[u32; 2]>) -> Result<File> {
        let (file, name) = (files::read(path)?, shown_path(path));
        if let Some(why) = missing_content(&file) {
            bail!("cannot read {name}: {why}");
        }
        if !is_raw(path) {
            let heights = Heightmap::decode(&file).map_err(|why| anyhow!("{name} is no heightmap: {why}"))?;
            return Ok(File { heights, notes: Heightmap::notes(&file), image: Some(file) });
        }
        let [size, grid] = [self.size, grid].map(|size| Some(size?.map(|count| count as usize)));
        let (heights, order) = Heightmap::from_raw(&file, size, grid, self.byte_order).map_err(|why| {
            let advice = match why {
                RawError::UnclearByteOrder => "give its --byte-order",
                RawError::ThirtyTwoBits => "save it with 16 bits, or give its --size if it has those",
                RawError::UnusualShape(_) | RawError::CutOff(_) => "if it is whole, give its --size",
                _ => "give its --size",
            };
            anyhow!("cannot read {name}: {why}; {advice}")
        })?;
        if size.is_none() || self.byte_order.is_none() {
            let Heightmap { columns, rows, .. } = heights;
            let form = match order {
                _ if columns * rows == file.len() => "8-bit",
                ByteOrder::Little => "16-bit little-endian",
                ByteOrder::Big => "16-bit big-endian",
            };
            message(format_args!(
                "Read {name} as {columns}x{rows} {form} heights; --size and --byte-order change that."
            ));
        }
        Ok(File { heights, image: None, notes: None })
    }
}

/// Replace the heights that the strokes apply to
#[derive(clap::Args)]
pub struct Import {
    level: String,
    /// A greyscale PNG, or a .raw or .r16 of 8-bit or 16-bit values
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
        let file = self.grid.read(&self.file, Some(grid))?;
        let own @ [columns, rows] = file.size();
        let clear = (self.clear || self.keep).then_some(self.clear);
        let import =
            HeightmapImport { heightmap: file.upload(&remote).await?, range: self.grid.range, clear };
        let (path, title) = (shown_path(&self.file), loaded.level.title(id));
        let (base, mut commands, warning) = match remote.plan_heightmap(id, &import).await? {
            HeightmapPlan::Edit { base, commands, warning } => (base, commands, warning),
            HeightmapPlan::NeedsRange { exported: None } => bail!(ask_for_range(&self.file)),
            HeightmapPlan::NeedsRange { exported: Some([low, high]) } => {
                bail!("{}. An export of {title} has --range {low},{high} now", ask_for_range(&self.file))
            }
            HeightmapPlan::NeedsClear { strokes, is_from_elsewhere: false } => bail!(
                "{path} does not say whether its heights include the {} of {title}; add --clear if they do, or --keep to sculpt the new heights with them",
                counted(strokes, "sculpting stroke")
            ),
            HeightmapPlan::NeedsClear { strokes, is_from_elsewhere: true } => bail!(
                "{path} is an export of a state of {title} that cannot be found in {}, such as another branch's, so it may replace later work. Export again, or add --clear to replace the heights and the {}, or --keep to replace only the heights",
                self.level,
                counted(strokes, "sculpting stroke")
            ),
        };
        if own != grid && self.grid.size.is_none() {
            message(format_args!(
                "Its {columns}x{rows} heights are stretched over the terrain's {across}x{down}; --size and --spacing change that."
            ));
        }
        if let Some(warning) = warning {
            message(format_args!("{warning}"));
        }
        if let Some(update) = commands.first_mut() {
            *update = self.grid.set_fields(update.clone());
        }
        let name = self.file.file_name().unwrap_or_default().to_string_lossy();
        let edit = Edit { base: Some(base), ..Edit::new(format!("Import {name:.200}"), commands) };
        submit(context, &self.level, edit).await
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
        let (path, file) = (&self.output, self.output.to_string_lossy());
        if !is_raw(path) && path.extension().is_none_or(|it| !it.eq_ignore_ascii_case("png")) {
            bail!("{} must end in .png, .raw or .r16, which says what to write", shown_path(path));
        }
        let loaded = self.source.load(context).await?;
        let id = find(&loaded.level, &[Kind::Terrain], terrain)?;
        let (heights, notes) = edit::placed_terrain(&evaluate(&loaded).await?, id)?.heightmap();
        let notes = notes.exported_at(loaded.revision, &loaded.level);
        let HeightmapMetadata { range: range @ [low, high], spacing, .. } = notes;
        let bytes = if is_raw(path) { heights.to_raw() } else { heights.to_png(Some(notes))? };
        files::write(path, &bytes)?;
        let Heightmap { columns, rows, .. } = heights;
        let result = json!({"file": file, "revision": loaded.revision, "columns": columns, "rows": rows, "spacing": spacing, "range": range});
        context.output.print_line(
            &result,
            format!("Wrote {file} (--size {columns}x{rows} --spacing {spacing} --range {low},{high})."),
        )
    }
}
