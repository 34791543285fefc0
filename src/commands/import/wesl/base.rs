//! Whether a shader's file may replace what the level has.

use std::collections::HashMap;

use anyhow::Result;
use setdress_model::{Id, Object, field};
use setdress_sdk::{Remote, api::LogQuery};

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    /// The file has all that the level's shader gained since the base.
    Ahead,
    /// The file is still the base, and the level has moved on.
    Behind,
    Diverged,
}

impl Standing {
    /// Colleagues usually share their changes through version control as well, so a file that has gained
    /// and lost the same lines as the level counts as having seen them.
    pub fn of(base: &Object, level: &Object, file: &Object) -> Self {
        let texts = [base, level, file].map(texts);
        let mut counts = HashMap::<_, [usize; 3]>::new();
        for (side, texts) in texts.iter().enumerate() {
            for (path, text) in texts {
                let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
                lines.for_each(|line| counts.entry((path, line)).or_default()[side] += 1);
            }
        }
        let follows =
            |&[base, level, file]: &[usize; 3]| level == base || (file.cmp(&base) == level.cmp(&base));
        if texts[2] == texts[0] && texts[1] != texts[0] {
            Self::Behind
        } else if texts[1] == texts[0]
            || counts.values().any(|[base, level, _]| base != level) && counts.values().all(follows)
        {
            Self::Ahead
        } else {
            Self::Diverged
        }
    }
}

/// The shader's source and each module's, by path.
fn texts(shader: &Object) -> Vec<(String, String)> {
    let modules = shader.entries(&field::MODULES).into_iter().map(|(path, text)| (path.to_string(), text));
    let all = modules.chain([(String::new(), shader.value(&field::SOURCE))]);
    all.map(|(path, text)| (path, text.as_str().unwrap_or_default().replace("\r\n", "\n"))).collect()
}

/// The revision in which the caller last changed the shader, or else the one that made it.
pub async fn revision(remote: &Remote, shader: Id, caller: &str, head: u64) -> Result<u64> {
    let (mut until, mut earliest) = (Some(head), head);
    while let Some(revision) = until {
        let query =
            LogQuery { object: Some(shader), until: Some(revision.to_string()), ..LogQuery::default() };
        let page = remote.log(&query).await?;
        for entry in page.entries {
            // What was held never became the shader, so its author has still not seen the others' work.
            if *entry.author == *caller && entry.held == 0 {
                return Ok(entry.revision);
            }
            earliest = entry.revision;
        }
        until = page.next;
    }
    Ok(earliest)
}
