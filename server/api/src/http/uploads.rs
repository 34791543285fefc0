//! Reading an uploaded file within the server's memory.
//!
//! Nothing tells how large a file will grow as it is decoded. So another process reads it, under a limit, and
//! gives the packed form that the command line sends. What that costs can be worked out.

use std::{
    io,
    process::{Command, ExitStatus, Stdio},
    thread,
};

use setdress_blob::{Form, Payload, Spool};
use setdress_plugins::limit_memory;
use setdress_protocol::api::{self, Code, PackedUpload, Problem, problem};
use setdress_room::Upload;

use super::{body, extract::LevelContext, levels::LEVEL_FACTOR};
use crate::memory::OBJECT_BYTES;

/// How many times its size a file is expected to take while it is read.
const READING_FACTOR: u64 = 32;
const LEAST_READING_BYTES: u64 = 256 << 20;
/// A packed upload's blobs are in memory as they came, and once more as they are taken apart.
const COPIES: u64 = 2;

/// The packed form of a file.
pub(super) async fn read_apart(
    context: &LevelContext,
    name: String,
    file: Payload,
) -> Result<Payload, Problem> {
    let (reader, share) =
        (context.app.config.file_reader.clone(), (file.size() * READING_FACTOR).max(LEAST_READING_BYTES));
    let read = move |limit| {
        let (program, arguments) =
            reader.split_first().ok_or_else(|| problem!(Failed, "this server reads no files"))?;
        let mut command = Command::new(program);
        command.args(arguments).arg(format!("--name={}", name.replace('\0', ""))).env_clear();
        limit_memory(&mut command, limit);
        let (status, printed) = run(command, file.clone())
            .map_err(|error| problem!(Unavailable, "the file could not be read: {error}"))?;
        if status.success() {
            return Ok(printed);
        }
        Err(body::parse(&printed).unwrap_or_else(|_| match status.code() {
            Some(_) => problem!(Failed, "the program that reads the file failed ({status})"),
            // A program that gets no more memory aborts.
            None => problem!(TooLarge, "reading the file failed ({status}), as it does past this server's limit of {} MiB of memory for a request; `setdress import` reads it on your own machine", limit >> 20),
        }))
    };
    context.blocking_within(share, read).await
}

fn run(mut command: Command, input: Payload) -> io::Result<(ExitStatus, Payload)> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (mut stdin, mut stdout) =
        child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    // If it ends before it has read all, its status says why.
    thread::spawn(move || io::copy(&mut input.reader(), &mut stdin));
    let printed = Spool::collect(move |spool| io::copy(&mut stdout, spool).map(drop));
    Ok((child.wait()?, printed?))
}

/// Takes a packed upload apart, and reserves the memory for importing it.
pub(super) async fn unpack(context: &LevelContext, payload: Payload) -> Result<Upload, Problem> {
    let size = payload.size();
    let parse = move || {
        let bytes = body::load(&payload)?;
        api::check_value_count(&bytes, false).and_then(|()| api::from_msgpack::<PackedUpload>(&bytes))
    };
    context.reserve("this import", COPIES * size).await?;
    // It is parsed again afterwards, so that nothing is held while the import waits for its turn.
    let measure = parse.clone();
    let cost = context.blocking(move || import_cost(measure()?)).await?;
    let own_objects = match context.room().await {
        Err(problem) if problem.code == Code::NotFound => 0,
        room => room?.run(|room| Ok(room.level().len() as u64)).await?,
    };
    context.app.memory.check("this import", COPIES * size + cost)?;
    context.wait_for_memory(COPIES * size + cost + own_objects * OBJECT_BYTES).await;
    context.blocking(move || Upload::unpack(parse()?)).await
}

fn import_cost(upload: PackedUpload) -> Result<u64, Problem> {
    let mut checking = 0;
    for blob in upload.blobs {
        checking = checking.max(Form::cost(&blob.into()).map_err(body::temporary)?);
    }
    Ok(checking + upload.level.len() as u64 * LEVEL_FACTOR)
}
