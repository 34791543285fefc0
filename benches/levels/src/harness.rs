//! A room to measure, with timers and a count of memory.

use std::{
    alloc::{GlobalAlloc, Layout},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use mimalloc::MiMalloc;
use setdress_model::{Command, Edit, Id, Kind, Level, Object, field, order};
use setdress_protocol::api::{Call, Grant, Role};
use setdress_room::{Caller, Message, Outgoing, PeerId, Protocol, Room};
use setdress_sdk::{Status, replica::Replica};
use setdress_store::Store;
use tempfile::TempDir;

pub fn id(index: usize) -> Id {
    Id::LEVEL.derive(index.to_le_bytes())
}

/// Root nodes with a name, a place and one of 20 meshes.
pub fn flat_level(count: usize) -> Level {
    let mesh = |index: usize| id(usize::MAX - index % 20);
    let node = |index: usize| {
        let fields = [
            (field::NAME, format!("Prop {index}").into()),
            (field::ORDER, order::nth(index).into()),
            (field::TRANSLATION, [index as f32 * 0.37, 0.0, index as f32 % 91.3].into()),
            (field::MESH, mesh(index).into()),
        ];
        (id(index), Object::new(Kind::Node, fields))
    };
    let meshes = (0..20).map(|index| (mesh(index), Object::new(Kind::Mesh, [])));
    (0..count).map(node).chain(meshes).map(|(id, object)| (id, object.expect("the fields fit"))).collect()
}

pub fn moving(ids: impl IntoIterator<Item = Id>, to: [f32; 3]) -> Edit {
    Edit::new("", [Command::new(setdress_model::Op::Update, ids).set(field::TRANSLATION, to)])
}

pub struct BenchRoom {
    pub room: Room,
    pub folder: TempDir,
    callers: Vec<Caller>,
    peers: PeerId,
}

impl BenchRoom {
    /// The folder is in memory if it can be, so that a disk's sync time hides nothing.
    pub fn new(level: &Level) -> Result<Self> {
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?;
        let store = Arc::new(Store::open(folder.path())?);
        let record = setdress_room::create(&store, "bench", None, "owner".into(), "Start".to_owned(), level)?;
        let caller =
            |index| Caller { grant: Grant::new(&format!("Artist {index}"), Role::Editor).into(), peer: None };
        Ok(Self {
            room: Room::load(store, record, fastrand::u32(..))?,
            folder,
            callers: (0..16).map(caller).collect(),
            peers: 0,
        })
    }

    pub fn queue(&mut self, author: usize, call: Call) -> Result<()> {
        Ok(self.room.call(&self.callers[author % self.callers.len()], call).map(drop)?)
    }

    /// One call, committed, with all that it sends encoded.
    pub fn call(&mut self, author: usize, call: Call) -> Result<()> {
        self.queue(author, call)?;
        Ok(self.room.commit().map(drop)?)
    }

    /// An edit whose author has yet to see the newest revision, as is usual in a busy level.
    pub fn edit_behind(&mut self, edit: Edit) -> Result<()> {
        self.call(0, Call::Edit(Edit { base: Some(self.room.revision() - 1), ..edit }))
    }

    /// Writes the checkpoint that is due, as the room's task would.
    pub fn checkpoint(&mut self) -> Result<()> {
        if let Some(checkpoint) = self.room.checkpoint(false) {
            self.room.adopt(checkpoint.write()?);
        }
        Ok(())
    }

    pub fn join(&mut self, protocol: Protocol) -> PeerId {
        self.peers += 1;
        self.room.join(self.peers, self.callers[0].grant.clone(), protocol);
        self.peers
    }

    /// A new replica that has the whole level.
    pub fn replica(&mut self) -> Result<(PeerId, Replica)> {
        let (peer, mut replica) =
            (self.join(Protocol::Yjs), Replica::new(setdress_sdk::replica::new_client_id()));
        replica.connected();
        while *replica.status() != Status::Online {
            self.exchange(peer, &mut replica)?;
        }
        Ok((peer, replica))
    }

    pub fn exchange(&mut self, peer: PeerId, replica: &mut Replica) -> Result<()> {
        for frame in replica.take_frames() {
            self.room.receive(peer, &Message::Binary(frame.into()));
        }
        for (_, outgoing) in self.room.commit()?.into_iter().filter(|(to, _)| *to == peer) {
            match outgoing {
                Outgoing::Message(message) => replica.receive(message.bytes())?,
                Outgoing::Stream(mut messages) => {
                    messages.try_for_each(|message| replica.receive(message.bytes()))?
                }
                Outgoing::Listing(_) => unreachable!("no long list is asked for"),
                Outgoing::Close(problem) => return Err(problem.into()),
            }
        }
        replica.take_events();
        Ok(())
    }
}

pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(Duration, T)> {
    let started = Instant::now();
    work().map(|result| (started.elapsed(), result))
}

/// The median time of `work`, which is told its round.
pub fn median(rounds: usize, mut work: impl FnMut(usize) -> Result<()>) -> Result<Duration> {
    let mut times = (0..rounds).map(|round| Ok(timed(|| work(round))?.0)).collect::<Result<Vec<_>>>()?;
    times.sort_unstable();
    Ok(times[rounds / 2])
}

pub fn disk_bytes(path: &Path, counts: &dyn Fn(&Path) -> bool) -> Result<u64> {
    if path.is_dir() {
        return std::fs::read_dir(path)?.map(|entry| disk_bytes(&entry?.path(), counts)).sum();
    }
    Ok(if counts(path) { path.metadata()?.len() } else { 0 })
}

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// The server's allocator, counting what is in use. The benchmarks have one thread, so it takes no lock.
pub struct CountingAllocator;

// SAFETY: every call goes to the inner allocator unchanged.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.store(LIVE_BYTES.load(Relaxed).wrapping_add(layout.size()), Relaxed);
        unsafe { MiMalloc.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.store(LIVE_BYTES.load(Relaxed).wrapping_sub(layout.size()), Relaxed);
        unsafe { MiMalloc.dealloc(pointer, layout) }
    }
}

pub fn live_megabytes() -> f64 {
    LIVE_BYTES.load(Relaxed) as f64 / 1e6
}
