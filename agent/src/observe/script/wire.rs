//! What passes between the command line, which reads a script, and the session, which carries it
//! out: lines of JSON on a socket. Under `exec` they are in different processes.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use crossbeam_channel::Receiver;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::ErrorKind;

/// Closing the socket ends the script.
#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// Carry out this line.
    Do(String),
    /// Refuse this line if it is known by now that it cannot be carried out.
    Check(String),
    /// Stop the waves that are running, if there are any.
    Halt,
    /// End the command that is under way, and stop the waves. It has no reply of its own.
    Cancel,
    /// Give the names that are in scope, one on each line.
    Names,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    /// For people, in whole lines.
    pub text: String,
    /// For `--replies json`.
    pub facts: serde_json::Map<String, serde_json::Value>,
    /// Why an `expect` failed.
    pub unmet: Option<String>,
    pub error: Option<(ErrorKind, String)>,
}

/// One end of the socket, which receives `T`.
pub struct Wire<T> {
    stream: UnixStream,
    /// Disconnects when the other end has gone.
    pub incoming: Receiver<T>,
}

impl<T: DeserializeOwned + Send + 'static> Wire<T> {
    pub fn new(stream: UnixStream) -> io::Result<Self> {
        let (sender, incoming) = crossbeam_channel::unbounded();
        let lines = BufReader::new(stream.try_clone()?).lines();
        let relay = move || {
            let mut messages = lines.map_while(|line| serde_json::from_str(&line.ok()?).ok());
            messages.try_for_each(|message| sender.send(message).ok());
        };
        let thread = std::thread::Builder::new().name("waveprobe-wire".into());
        thread.spawn(relay).map(|_| Self { stream, incoming })
    }

    /// A failure means that the other end has gone, which `incoming` tells.
    pub fn send(&mut self, message: &impl Serialize) {
        let mut line = serde_json::to_vec(message).unwrap_or_default();
        line.push(b'\n');
        let _ = self.stream.write_all(&line);
    }
}

impl<T> Drop for Wire<T> {
    fn drop(&mut self) {
        // Closing would not do: the thread has a copy, and so may a forked child.
        let _ = self.stream.shutdown(std::net::Shutdown::Both);
    }
}
