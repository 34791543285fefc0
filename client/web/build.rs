//! Bundles the page with Vite. All of it happens in `OUT_DIR`, so the source tree may be read-only.

use std::{
    env,
    error::Error,
    fmt::Write,
    fs,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const LOCK: &str = "package-lock.json";
const SOURCES: [&str; 7] =
    [LOCK, "package.json", "tsconfig.json", "vite.config.ts", "index.html", "public", "src"];
/// Names a bundle that `npm run build` has made, for a machine with no Node or no network.
const PREBUILT: &str = "SETDRESS_WEB_DIST";
const NEEDS_NODE: &str = "Setdress builds its browser client with Node.js 20.19, or 22.12 or later, and npm";

fn main() -> ExitCode {
    let Err(error) = embed() else { return ExitCode::SUCCESS };
    eprintln!("{error}");
    ExitCode::FAILURE
}

fn embed() -> Result<()> {
    println!("cargo::rerun-if-env-changed={PREBUILT}");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let bundle = match env::var_os(PREBUILT).map(PathBuf::from) {
        Some(folder) if folder.is_absolute() && folder.join("index.html").is_file() => {
            println!("cargo::rerun-if-changed={}", folder.display());
            folder
        }
        Some(_) => return Err(format!("{PREBUILT} must be the full path of a folder with index.html").into()),
        None => bundle(&out.join("page"))?,
    };
    let mut table = String::new();
    for file in files(&bundle)? {
        let parts: Vec<_> = file.strip_prefix(&bundle)?.iter().map(|part| part.to_string_lossy()).collect();
        let (path, media_type) = (format!("/{}", parts.join("/")), media_type(&file)?);
        writeln!(
            table,
            "File {{ path: {path:?}, media_type: {media_type:?}, bytes: include_bytes!({file:?}) }},"
        )?;
    }
    Ok(fs::write(out.join("files.rs"), format!("&[{table}]"))?)
}

fn bundle(work: &Path) -> Result<PathBuf> {
    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
        if work.join(source).is_dir() {
            fs::remove_dir_all(work.join(source))?;
        }
        for file in files(Path::new(source))? {
            let copy = work.join(&file);
            fs::create_dir_all(copy.parent().unwrap_or(work))?;
            // Not `fs::copy`, which would pass on a read-only source's permissions.
            fs::write(copy, fs::read(file)?)?;
        }
    }
    check_node()?;
    let (lock, installed) = (fs::read(LOCK)?, work.join("node_modules/installed-lock.json"));
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        let npm = if cfg!(windows) { "npm.cmd" } else { "npm" };
        run(
            work,
            npm,
            &["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"],
        )?;
        fs::write(installed, lock)?;
    }
    run(work, "node", &["node_modules/vite/bin/vite.js", "build"])?;
    Ok(work.join("dist"))
}

fn check_node() -> Result<()> {
    let version = run(Path::new("."), "node", &["--version"])?;
    let mut numbers = version.trim().trim_start_matches('v').split('.').map(|part| part.parse().unwrap_or(0));
    match (numbers.next().unwrap_or(0u32), numbers.next().unwrap_or(0)) {
        (20, 19..) | (22, 12..) | (23.., _) => Ok(()),
        _ => Err(advice(format!("this is Node.js {}", version.trim()))),
    }
}

fn advice(cause: String) -> Box<dyn Error> {
    let ways = format!(
        "Install them (https://nodejs.org) and build again. Or run `npm ci && npm run build` in client/web \
         on another machine, and set {PREBUILT} to a copy of client/web/dist."
    );
    format!("{NEEDS_NODE}, but {cause}.\n{ways}").into()
}

fn run(folder: &Path, program: &str, arguments: &[&str]) -> Result<String> {
    let output =
        (Command::new(program).args(arguments).current_dir(folder).env("NODE_ENV", "production").output())
            .map_err(|error| advice(format!("`{program}` cannot be run: {error}")))?;
    let [said, complained] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    match output.status.success() {
        true => Ok(said),
        false => Err(format!("`{program} {}` failed:\n{said}{complained}", arguments.join(" ")).into()),
    }
}

/// The file itself, or every file in the folder, in order.
fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    for entry in fs::read_dir(path)? {
        found.extend(files(&entry?.path())?);
    }
    found.sort();
    Ok(found)
}

fn media_type(file: &Path) -> Result<&'static str> {
    Ok(match file.extension().and_then(|extension| extension.to_str()) {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("txt") => "text/plain; charset=utf-8",
        Some("json") => "application/json",
        Some("svg") => "image/svg+xml",
        _ => return Err(format!("build.rs knows no media type for {}", file.display()).into()),
    })
}
