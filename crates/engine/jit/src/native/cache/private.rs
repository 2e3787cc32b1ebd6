//! Whether other users could change a folder or a file. Native code is loaded only from where they could not.

use std::ffi::{CStr, CString};
use std::fs::{self, DirBuilder, Metadata};
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Component, Path, PathBuf};
use std::ptr;
use std::sync::LazyLock;

/// Linux follows as many in one path.
const MOST_LINKS: u32 = 40;

/// Why a path is not private.
#[derive(Debug, thiserror::Error)]
pub(super) enum Exposed {
    #[error("another user can write to {}, which belongs to user {}", .0.display(), .1)]
    Owner(PathBuf, u32),
    #[error("another user can write to {path} (`chmod go-w` stops that)", path = .0.display())]
    Mode(PathBuf),
}

pub(super) fn user() -> u32 {
    // SAFETY: this call has no preconditions.
    unsafe { libc::geteuid() }
}

/// Makes `path` if need be, and gives its name without links, provided that no other user can change what it holds or
/// put another folder in its place.
///
/// Each step from the root is checked before the next is taken. Nobody else can undo a step that has passed, so the
/// answer still holds when the folder is used.
pub fn private_folder(path: &Path) -> io::Result<PathBuf> {
    // In a user namespace, the administrator's folders appear under another number.
    let mut walk = Walk { at: PathBuf::new(), administrator: fs::metadata("/")?.uid(), links: 0 };
    walk.follow(&std::path::absolute(path)?)?;
    check(&walk.at, &fs::symlink_metadata(&walk.at)?).map_err(io::Error::other)?;
    Ok(walk.at)
}

/// Whether `path`, in a [private folder](private_folder), is a plain file that no other user can change.
pub fn is_private_file(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|file| file.is_file() && check(path, &file).is_ok())
}

/// Passes a file or folder that only this user and root can change.
pub(super) fn check(path: &Path, file: &Metadata) -> Result<(), Exposed> {
    check_owner(path, file, 0)?;
    check_mode(path, file)
}

struct Walk {
    at: PathBuf,
    administrator: u32,
    links: u32,
}

impl Walk {
    fn follow(&mut self, path: &Path) -> io::Result<()> {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(self.at.pop()),
                name => {
                    self.at.push(name);
                    self.enter()?;
                }
            }
        }
        Ok(())
    }

    fn enter(&mut self) -> io::Result<()> {
        let file = fs::symlink_metadata(&self.at).or_else(|_| {
            match DirBuilder::new().mode(0o700).create(&self.at) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
                _ => fs::symlink_metadata(&self.at),
            }
        })?;
        check_owner(&self.at, &file, self.administrator).map_err(io::Error::other)?;
        if file.is_symlink() {
            self.links += 1;
            if self.links > MOST_LINKS {
                return Err(io::Error::from_raw_os_error(libc::ELOOP));
            }
            let target = fs::read_link(&self.at)?;
            self.at.pop();
            self.follow(&target)
        } else if !file.is_dir() {
            Err(io::Error::from_raw_os_error(libc::ENOTDIR))
        } else if file.mode() & libc::S_ISVTX != 0 {
            // As in /tmp, others can add names but cannot replace ours.
            Ok(())
        } else {
            check_mode(&self.at, &file).map_err(io::Error::other)
        }
    }
}

fn check_owner(path: &Path, file: &Metadata, also: u32) -> Result<(), Exposed> {
    let trusted = [0, user(), also].contains(&file.uid());
    if trusted { Ok(()) } else { Err(Exposed::Owner(path.to_owned(), file.uid())) }
}

fn check_mode(path: &Path, file: &Metadata) -> Result<(), Exposed> {
    static OWN_GROUP: LazyLock<Option<u32>> = LazyLock::new(own_group);
    // With an access list, the group's bits stand for everyone on the list.
    let group_is_user = || *OWN_GROUP == Some(file.gid()) && !has_access_list(path);
    let open = file.mode() & libc::S_IWOTH != 0 || (file.mode() & libc::S_IWGRP != 0 && !group_is_user());
    if open { Err(Exposed::Mode(path.to_owned())) } else { Ok(()) }
}

/// The group that has this user's name and no other member. Ubuntu and Fedora give each user one, and let it write to
/// new folders.
fn own_group() -> Option<u32> {
    let (mut account, mut group) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let (mut found_account, mut found_group) = (ptr::null_mut(), ptr::null_mut());
    let (mut names, mut members) = (vec![0; 4096], vec![0; 4096]);
    // SAFETY: each call gets a buffer with its length, and its result is null or points to a filled record, whose
    // strings and null-terminated list lie in that buffer.
    unsafe {
        libc::getpwuid_r(user(), account.as_mut_ptr(), names.as_mut_ptr(), names.len(), &mut found_account);
        let account = found_account.as_ref()?;
        let id = account.pw_gid;
        libc::getgrgid_r(id, group.as_mut_ptr(), members.as_mut_ptr(), members.len(), &mut found_group);
        let group = found_group.as_ref()?;
        let is_user = |name: *mut libc::c_char| CStr::from_ptr(name) == CStr::from_ptr(account.pw_name);
        let mut listed =
            (0..).map(|i| group.gr_mem.add(i).read_unaligned()).take_while(|name| !name.is_null());
        (is_user(group.gr_name) && listed.all(is_user)).then_some(id)
    }
}

fn has_access_list(path: &Path) -> bool {
    let Ok(path) = CString::new(path.as_os_str().as_bytes()) else { return true };
    // SAFETY: both strings end in a NUL, and with a size of 0 nothing is written.
    unsafe { libc::lgetxattr(path.as_ptr(), c"system.posix_acl_access".as_ptr(), ptr::null_mut(), 0) > 0 }
}
