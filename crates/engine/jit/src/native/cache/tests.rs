use std::os::unix::fs::{PermissionsExt, lchown, symlink};

use super::*;

const CODE: &[u8] = b"machine code";

fn cache_with(name: &str) -> (tempfile::TempDir, Cache, Key, PathBuf) {
    let root = tempfile::tempdir().unwrap();
    let (cache, key) = (Cache::open(root.path(), 1000).unwrap(), Key::of(&[name]));
    cache.write(key, CODE);
    assert_eq!(cache.read(key).unwrap(), CODE);
    let path = cache.folder.join(key.file_name());
    (root, cache, key, path)
}

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
}

#[test]
fn a_truncated_or_altered_entry_is_a_miss() {
    let (_root, cache, key, path) = cache_with("a");
    let whole = fs::read(&path).unwrap();
    for at in 0..whole.len() {
        let mut altered = whole.clone();
        altered[at] ^= 1;
        for damaged in [&whole[..at], &altered] {
            fs::write(&path, damaged).unwrap();
            assert_eq!(cache.read(key), None);
        }
    }
}

#[test]
fn a_folder_that_others_could_fill_or_swap_is_refused() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path().canonicalize().unwrap();
    let (parent, folder) = (root.join("parent"), root.join("parent/cache"));
    assert_eq!(private_folder(&folder).unwrap(), folder);
    symlink("parent/./cache/../cache", root.join("link")).unwrap();
    symlink(&root, parent.join("link")).unwrap();
    assert_eq!(private_folder(&root.join("link")).unwrap(), folder);

    chmod(&parent, 0o777);
    for path in [&folder, &root.join("link"), &parent.join("link/safe"), &parent.join("new")] {
        let error = private_folder(path).unwrap_err().to_string();
        assert!(error.contains(&format!("another user can write to {} ", parent.display())), "{error}");
    }
    assert!(!parent.join("new").exists());

    chmod(&parent, 0o1777);
    assert!(private_folder(&folder).is_ok() && private_folder(&parent).is_err());
    // Only root can give files away.
    if lchown(parent.join("link"), Some(4321), None).is_ok() {
        assert!(private_folder(&parent.join("link/safe")).unwrap_err().to_string().contains("user 4321"));
        lchown(&folder, None, Some(4321)).unwrap();
        chmod(&folder, 0o770);
        assert!(private_folder(&folder).is_err());
    }
}

#[test]
fn a_link_or_a_file_that_others_can_write_to_is_not_private() {
    let (root, _cache, _, path) = cache_with("a");
    symlink(&path, root.path().join("link")).unwrap();
    assert!(is_private_file(&path) && !is_private_file(&root.path().join("link")));
    chmod(&path, 0o606);
    assert!(!is_private_file(&path));
}

#[test]
fn a_loop_of_links_is_refused() {
    let root = tempfile::tempdir().unwrap();
    symlink("loop", root.path().join("loop")).unwrap();
    assert_eq!(private_folder(&root.path().join("loop")).unwrap_err().raw_os_error(), Some(libc::ELOOP));
}

#[test]
fn past_the_limit_the_entries_used_longest_ago_go() {
    let (_root, cache, old, path) = cache_with("old");
    let (used, abandoned) = (Key::of(&["used"]), cache.folder.join("a.draft"));
    cache.write(used, CODE);
    fs::write(&abandoned, CODE).unwrap();
    for path in [&path, &cache.folder.join(used.file_name()), &abandoned] {
        File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    cache.read(used).unwrap();
    cache.write(Key::of(&["new"]), &[0; 950]);
    assert_eq!(cache.usage(), Usage { entries: 2, bytes: 16 + 12 + 16 + 950 });
    assert!(cache.read(old).is_none() && cache.read(used).is_some() && !abandoned.exists());
}

#[test]
fn clearing_removes_the_entries_and_nothing_else() {
    let (_root, cache, key, _) = cache_with("a");
    fs::write(cache.folder.join("notes.txt"), "mine").unwrap();
    assert_eq!(cache.clear().unwrap(), Usage { entries: 1, bytes: 16 + 12 });
    assert_eq!((cache.read(key), cache.folder.read_dir().unwrap().count()), (None, 1));
}

#[test]
fn a_folder_that_was_removed_is_made_again() {
    let (_root, cache, key, _) = cache_with("a");
    fs::remove_dir_all(&cache.folder).unwrap();
    cache.write(key, CODE);
    assert_eq!(cache.read(key).unwrap(), CODE);
}
