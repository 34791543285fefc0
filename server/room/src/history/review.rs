//! What reviewers say about a level's states: tags and comments.

use setdress_model::Author;
use setdress_protocol::api::{
    Code, Comment, Edge, NewThread, Problem, Tag, TagsQuery, Thread, ThreadCounts, ThreadQuery, ThreadUpdate,
    Time, check_name, newest, optional_page_size,
};
use setdress_store::TAGS;

use super::{View, mentions::mentions, revision_number};

/// The space of the store's records.
const THREADS: &str = "thread";

/// What the JSON of an open thread has in it, and that of a resolved one. In a text, the quotes would be escaped.
const OPEN: &str = r#""resolved_by":null"#;
const RESOLVED: &str = r#""resolved_by":""#;

const MAX_TEXT_BYTES: usize = 16 << 10;
const MAX_COMMENTS: usize = 1000;

pub fn check_review_text(text: &str) -> Result<(), Problem> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(
            Code::TooLarge.because(format_args!("the text is over the limit of {MAX_TEXT_BYTES} bytes"))
        );
    }
    Ok(())
}

fn no_thread(id: u64) -> Problem {
    Code::NotFound.because(format_args!("there is no thread {id}"))
}

impl View {
    /// Oldest first.
    pub fn tags(&self, query: &TagsQuery) -> Result<Vec<Tag>, Problem> {
        let (before, limit) = (query.before.as_deref(), optional_page_size(query.limit)?);
        if let Some(name) = before
            && !self.has_tag(name)?
        {
            return Err(Code::NotFound.because(format_args!("before: there is no tag {name:?}")));
        }
        let read =
            |limit: usize| self.timeline.store.records_with(self.record(), TAGS, "", before, limit as u64);
        let Some(since) = query.since else { return Ok(read(limit)?) };
        let mut tags: Vec<Tag> = read(usize::MAX)?;
        tags.retain(|tag| tag.revision > since);
        newest(tags, query.limit)
    }

    pub fn has_tag(&self, name: &str) -> Result<bool, Problem> {
        Ok(self.timeline.store.record::<Tag>(self.record(), TAGS, name)?.is_some())
    }

    /// Names a state. A tag never moves.
    pub fn tag(&self, name: &str, at: Option<&str>, author: Author) -> Result<Tag, Problem> {
        check_name("tag", name)?;
        let is_time = Time::parse(name, Edge::End, &jiff::ZonedDateTime::now()).is_some();
        if is_time || revision_number(name).is_some() || name.eq_ignore_ascii_case("head") {
            return Err(Code::Invalid.because(format_args!(
                "{name:?} would be read as a revision or a time; choose another name"
            )));
        }
        let revision = self.find(at, Edge::End)?;
        self.timeline.store.change_record(self.record(), TAGS, name, |old: Option<Tag>| match old {
            None => Ok(Tag { name: name.to_owned(), revision, author, time: Time::now() }),
            Some(old) if old.revision == revision => Ok(old),
            Some(old) => Err(Code::Conflict
                .because(format_args!("the tag {name} names revision {} already", old.revision))),
        })
    }

    /// Oldest first.
    pub fn threads(&self, query: &ThreadQuery) -> Result<Vec<Thread>, Problem> {
        let part = query.resolved.map_or("", |resolved| if resolved { RESOLVED } else { OPEN });
        // Numbers start at 1.
        let before = query.before.map(|id| id.max(1).to_string());
        let limit = optional_page_size(query.limit)? as u64;
        Ok(self.timeline.store.records_with(self.record(), THREADS, part, before.as_deref(), limit)?)
    }

    pub fn thread(&self, id: u64) -> Result<Thread, Problem> {
        self.timeline.store.record(self.record(), THREADS, &id.to_string())?.ok_or_else(|| no_thread(id))
    }

    pub fn thread_counts(&self) -> Result<ThreadCounts, Problem> {
        let count = |part| self.timeline.store.count_records_with(self.record(), THREADS, part);
        Ok(ThreadCounts { open: count(OPEN)?, resolved: count(RESOLVED)? })
    }

    fn comment(&self, author: Author, text: String) -> Result<Comment, Problem> {
        if text.trim().is_empty() {
            return Err(Code::Invalid.because("a comment needs some text"));
        }
        check_review_text(&text)?;
        let mentions = mentions(&text, &self.timeline.store.tokens()?, &self.record().name);
        Ok(Comment { author, time: Time::now(), text, mentions })
    }

    pub fn start_thread(&self, thread: NewThread, author: Author) -> Result<Thread, Problem> {
        let NewThread { text, object, point, camera, at } = thread;
        let comments = vec![self.comment(author, text)?];
        let points = [point, camera.map(|it| it.position), camera.map(|it| it.target)];
        if !points.iter().flatten().flatten().all(|number| number.is_finite()) {
            return Err(Code::Invalid.because("a point or a camera has a number that is too large"));
        }
        let revision = self.find(at.as_deref(), Edge::End)?;
        if let Some(id) = object {
            self.existing(id)?;
        }
        let thread = |id| Thread { id, revision, object, point, camera, resolved_by: None, comments };
        Ok(self.timeline.store.add_record(self.record(), THREADS, thread)?)
    }

    pub fn update_thread(&self, id: u64, update: ThreadUpdate, author: Author) -> Result<Thread, Problem> {
        let reply = update.text.map(|text| self.comment(author.clone(), text)).transpose()?;
        self.timeline.store.change_record(
            self.record(),
            THREADS,
            &id.to_string(),
            |thread: Option<Thread>| {
                let mut thread = thread.ok_or_else(|| no_thread(id))?;
                thread.comments.extend(reply);
                if thread.comments.len() > MAX_COMMENTS {
                    return Err(Code::TooLarge
                        .because(format_args!("a thread may have at most {MAX_COMMENTS} comments")));
                }
                if let Some(resolved) = update.resolved {
                    thread.resolved_by = resolved.then_some(author);
                }
                Ok(thread)
            },
        )
    }
}
