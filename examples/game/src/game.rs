//! The game's state, and what it can be told to do.

use std::fs;

use setdress_pack::{Mounts, Pack};
use setdress_render::{Frame, Renderer, Request};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const DOWNLOAD_BYTES_MAX: u64 = 1 << 30;

#[derive(Default)]
pub struct Game {
    mounts: Mounts,
    renderer: Renderer,
}

impl Game {
    pub fn run_command(&mut self, command: &str) -> Result<String> {
        match command.trim().split_once(' ').unwrap_or((command.trim(), "")) {
            ("mount", place) => self.mount(place),
            ("unmount", "") => self.unmount(),
            ("draw", file) => self.draw(file),
            _ => Err("the commands are `mount FILE`, `mount URL`, `unmount` and `draw FILE.png`".into()),
        }
    }

    /// A pack that is damaged, or is a patch for another level, is refused and changes nothing.
    pub fn mount(&mut self, place: &str) -> Result<String> {
        let pack = if place.contains("://") {
            let mut response = ureq::get(place).call()?;
            Pack::from_bytes(response.body_mut().with_config().limit(DOWNLOAD_BYTES_MAX).read_to_vec()?)
        } else {
            Pack::open(place)
        };
        let pack = pack.map_err(|error| format!("{place}: {error}"))?;
        self.mounts.mount(&pack)?;
        Ok(format!("mounted {place}, which brings {} shaders", pack.shader_count()))
    }

    fn unmount(&mut self) -> Result<String> {
        self.mounts.unmount().ok_or("nothing is mounted")?;
        Ok("rolled back".to_owned())
    }

    /// The renderer uploads only what differs from the level that it drew last.
    fn draw(&mut self, file: &str) -> Result<String> {
        self.renderer.load(self.mounts.level())?;
        let Frame { picture, stats } = self.renderer.draw(&Request::default())?;
        fs::write(file, picture.to_png()?)?;
        let summary = format!("drew {} objects in {} draw calls", stats.objects, stats.draw_calls);
        Ok([vec![summary], stats.warnings].concat().join("; "))
    }
}
