//! External compilers, which turn a portable shader library into a native one.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use foldhash::HashMap;
use setdress_pack::{CookedLevel, Entry, Id, Kind, ShaderFormat, Stage, StageKind};

use crate::step::StepOutput;
use crate::{Cause, Profile};

const TIME_MAX: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(2);
/// How much of a failed compiler's output goes into the error.
const LOG_CHARACTERS_MAX: usize = 2000;

/// For each profile, the command that makes each native format. It is the machine's setting, never a level's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Compilers(BTreeMap<String, BTreeMap<ShaderFormat, Vec<String>>>);

#[derive(Debug, thiserror::Error)]
#[error("cannot use the compiler settings in {}: {problem}", path.display())]
pub struct CompilersError {
    path: PathBuf,
    problem: String,
}

/// One native format's compiler.
#[derive(Clone, Debug)]
pub(crate) struct NativeCompiler {
    pub format: ShaderFormat,
    portable: ShaderFormat,
    command: Vec<String>,
}

impl Compilers {
    /// Those of the file that `SETDRESS_COMPILERS` names, or none.
    pub fn from_env() -> Result<Self, CompilersError> {
        match env::var_os("SETDRESS_COMPILERS") {
            Some(path) if !path.is_empty() => Self::read(path.as_ref()),
            _ => Ok(Self::default()),
        }
    }

    /// Reads JSON such as `{"desktop": {"metallib": ["xcrun", "metal", "{input}", "-o", "{output}"]}}`.
    pub fn read(path: &Path) -> Result<Self, CompilersError> {
        let read = || {
            let bytes = fs::read(path).map_err(|error| error.to_string())?;
            let compilers = Self(setdress_model::from_json(&bytes).map_err(|error| error.to_string())?);
            for (profile, commands) in &compilers.0 {
                check(profile, commands)?;
            }
            Ok(compilers)
        };
        read().map_err(|problem| CompilersError { path: path.to_owned(), problem })
    }

    pub(crate) fn of(&self, profile: &Profile) -> Vec<NativeCompiler> {
        let native = |(&format, command): (&ShaderFormat, &Vec<String>)| {
            let portable = format.portable().filter(|portable| profile.shader_formats.contains(portable))?;
            Some(NativeCompiler { format, portable, command: command.clone() })
        };
        self.0.get(profile.name).into_iter().flatten().filter_map(native).collect()
    }
}

fn check(profile: &str, commands: &BTreeMap<ShaderFormat, Vec<String>>) -> Result<(), String> {
    let formats = Profile::named(profile).ok_or(format!("there is no profile {profile:?}"))?.shader_formats;
    for (format, command) in commands {
        let name = format.name();
        if !format.portable().is_some_and(|portable| formats.contains(&portable)) {
            return Err(format!("{name} is not a native format that {profile} has the source of"));
        }
        if !["{input}", "{output}"].iter().all(|word| command.iter().skip(1).any(|it| it.contains(word))) {
            return Err(format!("the command for {name} needs a program, {{input}} and {{output}}"));
        }
    }
    Ok(())
}

impl NativeCompiler {
    /// The native entries for the portable ones of the variant `id`.
    pub fn translate(&self, id: Id, portable: &StepOutput) -> Result<StepOutput, Cause> {
        let failure = |problem: String| Cause::Compiler { program: self.command[0].clone(), problem };
        let mut library = CookedLevel::default();
        for (key, entry) in portable {
            library.insert(*key, entry.clone());
        }
        let mut variant = library.variant(self.portable, id).map_err(|error| failure(error.to_string()))?;
        let (mut entries, mut native_ids) = (StepOutput::new(), HashMap::default());
        for id in library.ids(Kind::Stage(self.portable)) {
            let stage = library.stage(self.portable, id).map_err(|error| failure(error.to_string()))?;
            let code = self.compile(&stage).map_err(|error| failure(error.to_string()))?.into();
            let entry = Entry::encode(&Stage { code, ..stage });
            native_ids.insert(id, entry.hash());
            entries.push((Kind::Stage(self.format).key(entry.hash()), entry));
        }
        for pass in &mut variant.passes {
            (pass.vertex, pass.fragment) =
                (native_ids[&pass.vertex], pass.fragment.map(|id| native_ids[&id]));
        }
        entries.push((Kind::Variant(self.format).key(id), Entry::encode(&variant)));
        Ok(entries)
    }

    /// It runs in an empty folder, on files of fixed names, so that no path gets into the result.
    fn compile(&self, stage: &Stage) -> io::Result<Vec<u8>> {
        let folder = tempfile::tempdir()?;
        let input = format!("input.{}", self.portable.extension(stage.kind));
        let output = format!("output.{}", self.format.extension(stage.kind));
        fs::write(folder.path().join(&input), &stage.code)?;
        let kind = if stage.kind == StageKind::Vertex { "vs" } else { "ps" };
        let values =
            [("{input}", &*input), ("{output}", &output), ("{stage}", kind), ("{entry}", &stage.entry_point)];
        let fill = |argument: &String| {
            values.iter().fold(argument.clone(), |it, (name, value)| it.replace(name, value))
        };
        let log_path = folder.path().join("log");
        let log = File::create(&log_path)?;
        let mut command = Command::new(&self.command[0]);
        command.args(self.command[1..].iter().map(fill)).current_dir(folder.path());
        let mut child = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?;
        let started = Instant::now();
        while child.try_wait()?.is_none() && started.elapsed() < TIME_MAX {
            thread::sleep(POLL);
        }
        let Some(status) = child.try_wait()? else {
            child.kill().and_then(|()| child.wait())?;
            return Err(io::Error::other(format!("it was stopped after {} seconds", TIME_MAX.as_secs())));
        };
        let code = folder.path().join(&output);
        if !status.success() || !code.exists() {
            let log: String =
                String::from_utf8_lossy(&fs::read(log_path)?).chars().take(LOG_CHARACTERS_MAX).collect();
            return Err(io::Error::other(format!("it ended with {status} and no result: {}", log.trim())));
        }
        fs::read(code)
    }
}
