//! Reading uploaded files within the server's memory.
//!
//! Nothing tells how large a file will grow as it is decoded. So another process reads it, under a limit, and
//! gives the packed form that the command line sends. What that costs can be worked out.

use std::{
    io,
    process::{Command, ExitStatus, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use axum::{extract::Request, http::header};
use setdress_blob::{Form, Payload, Spool};
use setdress_plugins::limit_memory;
use setdress_protocol::api::{
    self, Code, MAX_BLOB_BYTES, MAX_IMPORT_FILES, PackedContent, PackedUpload, Problem, problem,
};
use setdress_room::Upload;
use setdress_store::blocking;

use super::{
    body,
    extract::{LevelContext, is_packed},
    levels::LEVEL_FACTOR,
};
use crate::{
    libraries::linking_cost,
    memory::{MESSAGE_FACTOR, OBJECT_BYTES},
};

/// How many times its size a file is expected to take while it is read.
const READING_FACTOR: u64 = 32;
const LEAST_READING_BYTES: u64 = 256 << 20;
/// The reader gets the server's timeout, and as long again for each this many bytes of the file.
const BYTES_PER_TIMEOUT: u64 = 32 << 20;
/// A packed upload's blobs are in memory as they came, and once more as they are taken apart.
const COPIES: u64 = 2;

/// The files of a request: packed already, in a form, or one that is the whole body and is called `name`.
pub(super) async fn receive(
    context: &LevelContext,
    name: Option<String>,
    prune: bool,
    request: Request,
) -> Result<Upload, Problem> {
    let packed = is_packed(request.headers(), header::CONTENT_TYPE);
    let media_type = request.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let form =
        media_type.filter(|it| it.to_ascii_lowercase().starts_with("multipart/form-data")).map(str::to_owned);
    let payload = body::receive(request, MAX_BLOB_BYTES as u64).await?;
    let argument = match (form, name.filter(|name| !name.is_empty())) {
        _ if packed => return unpack(context, payload, prune).await,
        (Some(form), _) => format!("--form={form}"),
        (None, Some(name)) => format!("--name={}", name.replace('\0', "")),
        // It is another for other content.
        (None, None) => {
            let payload = payload.clone();
            let hash = blocking(move || payload.hash().map_err(body::temporary)).await?;
            format!("--name=upload {:.8}", hash.to_string())
        }
    };
    unpack(context, read_apart(context, argument, payload).await?, prune).await
}

/// The packed form of a body. `argument` tells the reader what that is.
async fn read_apart(context: &LevelContext, argument: String, file: Payload) -> Result<Payload, Problem> {
    let (reader, share) =
        (context.app.config.file_reader.clone(), (file.size() * READING_FACTOR).max(LEAST_READING_BYTES));
    let time = context.app.config.timeout * (1 + file.size() / BYTES_PER_TIMEOUT) as u32;
    let read = move |limit| {
        let (program, arguments) =
            reader.split_first().ok_or_else(|| problem!(Failed, "this server reads no files"))?;
        let mut command = Command::new(program);
        command.args(arguments).arg(&argument).env_clear();
        limit_memory(&mut command, limit);
        let (status, printed) = run(command, file.clone(), time).map_err(|error| match error.kind() {
            io::ErrorKind::TimedOut => problem!(Failed, "reading the file took longer than this server's limit of {} s for its size (--timeout); `setdress import` reads it on your own machine", time.as_secs_f64()),
            _ => problem!(Unavailable, "the file could not be read: {error}"),
        })?;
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

/// Runs a program to its end, or ends it after `time`.
fn run(mut command: Command, input: Payload, time: Duration) -> io::Result<(ExitStatus, Payload)> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (mut stdin, mut stdout) =
        child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    // If it ends before it has read all, its status says why.
    thread::spawn(move || io::copy(&mut input.reader(), &mut stdin));
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(Spool::collect(move |spool| io::copy(&mut stdout, spool).map(drop))));
    let printed =
        receiver.recv_timeout(time).unwrap_or_else(|_| child.kill().and(Err(io::ErrorKind::TimedOut.into())));
    Ok((child.wait()?, printed?))
}

/// Takes a packed upload apart, and reserves the memory for importing it. To `prune`, the import also goes through
/// the levels that link this one, in turn. That is reserved here too, since a request has one reservation.
async fn unpack(context: &LevelContext, payload: Payload, prune: bool) -> Result<Upload, Problem> {
    let size = payload.size();
    let parse = move || {
        let bytes = body::load(&payload)?;
        api::check_value_count(&bytes, false).and_then(|()| api::from_msgpack::<PackedUpload>(&bytes))
    };
    context.reserve("this import", COPIES * size).await?;
    // It is parsed again afterwards, so that nothing is held while the import waits for its turn.
    let measure = parse.clone();
    let cost = context.blocking(move || import_cost(measure()?)).await?;
    let level_cost = match context.room().await {
        Err(problem) if problem.code == Code::NotFound => 0,
        room => {
            let view = room?.view().await?;
            view.level.len() as u64 * OBJECT_BYTES + if prune { linking_cost(&view) } else { 0 }
        }
    };
    context.app.memory.check("this import", COPIES * size + cost)?;
    context.wait_for_memory(COPIES * size + cost + level_cost).await;
    context.blocking(move || Upload::unpack(parse()?)).await
}

fn import_cost(upload: PackedUpload) -> Result<u64, Problem> {
    if upload.files.len() > MAX_IMPORT_FILES {
        return Err(problem!(TooLarge, "one import takes at most {MAX_IMPORT_FILES} files"));
    }
    let mut checking = 0;
    for blob in upload.blobs {
        checking = checking.max(blob.len() as u64 + Form::cost(&blob.into()).map_err(body::temporary)?);
    }
    let level_bytes = upload.files.iter().map(|file| match &file.content {
        Ok(
            PackedContent::Model { level, .. }
            | PackedContent::Json { level, .. }
            | PackedContent::Shader { level },
        ) => level.len() as u64,
        Ok(PackedContent::Image(_)) | Err(_) => 0,
    });
    let uses_bytes = upload.uses.map_or(0, |json| json.len() as u64);
    Ok(checking + level_bytes.sum::<u64>() * LEVEL_FACTOR + uses_bytes * MESSAGE_FACTOR)
}
