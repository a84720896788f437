//! A file that has no name until it is whole, so that not even SIGKILL leaves a part of it behind.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, linkat};

/// A regular file that is on its way to a path. Dropping it leaves no trace.
pub struct Draft {
    file: File,
    destination: PathBuf,
    /// A stream gets a copy at the end, so that a slow reader never holds the writer up.
    is_for_stream: bool,
}

impl Draft {
    /// For the file or stream that `path` leads to.
    pub fn of(path: &Path) -> io::Result<Self> {
        if !super::is_stream(path) {
            return Self::named(&path.canonicalize().unwrap_or_else(|_| path.into()));
        }
        Ok(Self {
            file: super::scratch()?,
            destination: path.into(),
            is_for_stream: true,
        })
    }

    /// To replace whatever has the name `path`, even a link.
    pub fn named(path: &Path) -> io::Result<Self> {
        let destination = std::path::absolute(path)?;
        Ok(Self {
            file: tempfile::tempfile_in(destination.parent().unwrap_or(&destination))?,
            destination,
            is_for_stream: false,
        })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Puts it in place, with the permissions of the file that it replaces.
    pub fn commit(self) -> io::Result<()> {
        let (mut file, destination) = (&self.file, &self.destination);
        let mut copy_to = |mut to: File| file.rewind().and_then(|()| io::copy(&mut file, &mut to));
        if self.is_for_stream {
            return copy_to(File::options().append(true).open(destination)?).map(drop);
        }
        // A link cannot replace a file, so the draft has another name for a moment.
        let own = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        let folder = destination.parent().unwrap_or(destination);
        let link = |name: &Path| Ok(linkat(CWD, &own, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
        let named = match tempfile::Builder::new().make_in(folder, link) {
            Ok(linked) => linked.into_temp_path(),
            // NFS, for one, cannot give a name to a file that has none.
            Err(_) => {
                let made = tempfile::Builder::new().make_in(folder, |name| File::create_new(name));
                let (copy, name) = made?.into_parts();
                copy_to(copy).map(|_| name)?
            }
        };
        match fs::symlink_metadata(destination) {
            Ok(old) if old.is_file() => fs::set_permissions(&named, old.permissions())?,
            _ => {}
        }
        Ok(named.persist(destination)?)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_draft_has_no_name_until_it_is_committed() {
        // A file that has been unlinked cannot be linked again, just as on NFS.
        for can_link in [true, false] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("result");
            let mut draft = Draft::of(&path).unwrap();
            if !can_link {
                draft.file = tempfile::NamedTempFile::new_in(&folder)
                    .unwrap()
                    .into_file();
            }
            draft.file().write_all(b"whole").unwrap();
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
            draft.commit().unwrap();
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
            assert_eq!(fs::read(&path).unwrap(), b"whole");
            let usual = File::create(folder.path().join("usual")).unwrap();
            let permissions =
                [fs::metadata(&path), usual.metadata()].map(|it| it.unwrap().permissions());
            assert_eq!(permissions[0], permissions[1]);
        }
    }
}
