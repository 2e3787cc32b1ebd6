//! Whatever has happened to the kernel cache, a program gets right results. Each run is a process of its own.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, thread};

use anywarp::{Block, Buffer, Device, Grid, Queue, Shape};

const MARK: &str = "ANYWARP_TEST_CHILD";
const KERNELS: usize = 3;

/// Runs kernels that share a name and differ in what they do, and says whether that took LLVM.
fn program() {
    let device = Device::cpu().unwrap();
    for factor in 2..2 + KERNELS as u32 {
        let ptx = format!(
            ".version 8.0\n.target sm_80\n.entry scale(.param .u64 at) {{ .reg .b64 at64; .reg .b32 x;
            ld.param.u64 at64, [at]; ld.global.u32 x, [at64]; mul.lo.u32 x, x, {factor}; st.global.u32 [at64], x; }}"
        );
        // SAFETY: one thread of the kernel touches one element.
        let scale = unsafe { device.load(ptx).unwrap().kernel::<(&mut Buffer<u32>,)>("scale") }.unwrap();
        let mut values = device.upload(&[7]).unwrap();
        device
            .stream()
            .unwrap()
            .launch(&scale, Shape::new(Grid::blocks(1), Block::threads(1)), (&mut values,))
            .unwrap();
        assert_eq!(values.to_vec().unwrap(), [7 * factor]);
    }
    println!("compiled: {}", fs::read_to_string("/proc/self/maps").unwrap().contains("libLLVM"));
}

/// A user's folders: `cache/anywarp` is the cache, and `tmp` is for temporary files.
struct User(PathBuf, #[expect(dead_code, reason = "it removes the folders")] tempfile::TempDir);

/// What a run did, beside getting right results.
#[derive(Debug)]
struct Run {
    compiled: bool,
    said: String,
}

/// Runs `test`, or in a process that a test started, the program.
fn as_user(test: impl FnOnce(&User)) {
    if env::var_os(MARK).is_some() {
        return program();
    }
    let folder = tempfile::Builder::new().prefix("a café ").tempdir().unwrap();
    let user = User(folder.path().canonicalize().unwrap(), folder);
    test(&user);
}

impl User {
    fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    fn entries(&self) -> Vec<PathBuf> {
        files(&self.path("cache/anywarp/kernels"))
    }

    fn temporary_entries(&self) -> Vec<PathBuf> {
        files(&files(&self.path("tmp"))[0].join("kernels"))
    }

    /// The program, started by `launcher` if that is not empty.
    fn command(&self, launcher: &[&str]) -> Command {
        let mut command = Command::new("env");
        command.args(launcher).arg(env::current_exe().unwrap());
        command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]).current_dir(&self.0);
        for name in ["ANYWARP_CACHE_DIR", "ANYWARP_CACHE_LIMIT", "ANYWARP_QUIET"] {
            command.env_remove(name);
        }
        command.env("XDG_CACHE_HOME", self.path("cache")).env("TMPDIR", self.path("tmp"));
        command.env(MARK, "1").env("ANYWARP_ENGINE", "jit").stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    #[track_caller]
    fn run(&self) -> Run {
        run(&mut self.command(&[]))
    }
}

#[track_caller]
fn run(command: &mut Command) -> Run {
    finish(command.spawn().unwrap())
}

#[track_caller]
fn finish(child: Child) -> Run {
    let output = child.wait_with_output().unwrap();
    let [out, said] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success() && out.contains("compiled: "), "{}\n{out}{said}", output.status);
    Run { compiled: out.contains("compiled: true"), said }
}

impl Run {
    #[track_caller]
    fn came_from_the_cache(self) {
        assert!(!self.compiled && self.said.is_empty(), "{self:?}");
    }

    #[track_caller]
    fn compiled_quietly(self) {
        assert!(self.compiled && self.said.is_empty(), "{self:?}");
    }

    #[track_caller]
    fn compiled_and_said_once(self, phrase: &str) {
        assert!(self.compiled && self.said.matches(phrase).count() == 1, "{self:?}");
    }
}

fn files(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
}

#[test]
fn a_damaged_entry_is_compiled_again_and_replaced() {
    as_user(|user| {
        user.run().compiled_quietly();
        let entries = user.entries();
        let [entry, other, ..] = &entries[..] else { panic!("{entries:?}") };
        let whole = fs::read(entry).unwrap();
        let mut altered = whole.clone();
        altered[100] ^= 1;
        let damages: [&dyn Fn(); 7] = [
            &|| fs::write(entry, &whole[..whole.len() / 2]).unwrap(),
            &|| fs::write(entry, "").unwrap(),
            &|| fs::write(entry, &altered).unwrap(),
            &|| fs::write(entry, fs::read(other).unwrap()).unwrap(),
            &|| File::create(entry).unwrap().set_len(1 << 36).unwrap(),
            &|| symlink("/dev/zero", entry).unwrap(),
            &|| assert!(Command::new("mkfifo").arg(entry).status().unwrap().success()),
        ];
        for damage in damages {
            fs::remove_file(entry).unwrap();
            damage();
            user.run().compiled_quietly();
            assert_eq!(fs::read(entry).unwrap(), whole);
        }
        user.run().came_from_the_cache();
    });
}

#[test]
fn a_read_only_cache_is_still_read() {
    as_user(|user| {
        let mut command = user.command(&[]);
        // SAFETY: the call is safe between `fork` and `exec`. It makes permissions bind root too.
        unsafe {
            command.pre_exec(|| {
                const CAP_DAC_OVERRIDE: libc::c_ulong = 1;
                libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);
                Ok(())
            })
        };
        user.run().compiled_quietly();
        let (entries, folder) = (user.entries(), user.path("cache/anywarp/kernels"));
        chmod(&folder, 0o500);
        run(&mut command).came_from_the_cache();

        chmod(&folder, 0o700);
        entries[1..].iter().for_each(|entry| fs::remove_file(entry).unwrap());
        chmod(&folder, 0o500);
        run(&mut command).compiled_and_said_once("cannot keep compiled kernels in");
        assert_eq!(user.entries(), entries[..1]);
        chmod(&folder, 0o700);
    });
}

#[test]
fn a_full_cache_is_left_without_parts_of_entries() {
    as_user(|user| {
        run(&mut user.command(&["sh", "-c", "ulimit -f 0; exec \"$@\"", "-"]))
            .compiled_and_said_once("File too large");
        assert!(user.entries().is_empty());

        // Where the user may mount a file system, it can really be full.
        let mount = ["unshare", "--map-root-user", "--mount", "sh", "-ec"];
        let fill = "mount -t tmpfs -o size=4k,mode=700 none cache; head -c 4096 /dev/zero >cache/filler";
        if Command::new("env").args(mount).arg(fill).current_dir(&user.0).output().unwrap().status.success() {
            let script = format!("{fill}; \"$@\"; test -z \"$(ls -A cache/anywarp/kernels)\"");
            run(&mut user.command(&[&mount[..], &[&script, "-"]].concat()))
                .compiled_and_said_once("No space left");
        }
    });
}

#[test]
fn without_a_home_the_cache_is_among_the_temporary_files() {
    as_user(|user| {
        run(&mut user.command(&["-u", "XDG_CACHE_HOME", "-u", "HOME"])).compiled_quietly();
        assert_eq!(user.temporary_entries().len(), KERNELS);
        for home in ["HOME=", "HOME=/dev/null"] {
            run(&mut user.command(&["-u", "XDG_CACHE_HOME", home])).came_from_the_cache();
        }
    });
}

#[test]
fn sixteen_processes_fill_one_cold_cache() {
    as_user(|user| {
        let children: Vec<_> = (0..16).map(|_| user.command(&[]).spawn().unwrap()).collect();
        assert_eq!(children.into_iter().map(|child| finish(child).said).collect::<String>(), "");
        assert_eq!(user.entries().len(), KERNELS);
        user.run().came_from_the_cache();
    });
}

#[test]
fn the_cache_keeps_to_its_limit() {
    as_user(|user| {
        user.run().compiled_quietly();
        let size = user.entries().iter().map(|entry| entry.metadata().unwrap().len()).max().unwrap();
        fs::remove_dir_all(user.path("cache")).unwrap();
        run(user.command(&[]).env("ANYWARP_CACHE_LIMIT", size.to_string())).compiled_quietly();
        assert_eq!(user.entries().len(), 1);
        run(user.command(&[]).env("ANYWARP_CACHE_LIMIT", "0")).compiled_quietly();
        assert!(user.entries().is_empty());
        run(user.command(&[]).env("ANYWARP_CACHE_LIMIT", "lots")).compiled_and_said_once("not a size");
        assert_eq!(user.entries().len(), KERNELS);
    });
}

#[test]
fn what_other_users_can_write_to_is_not_loaded() {
    as_user(|user| {
        user.run().compiled_quietly();
        for folder in ["cache", "cache/anywarp", "cache/anywarp/kernels"].map(|name| user.path(name)) {
            chmod(&folder, 0o777);
            user.run().compiled_and_said_once(&format!("another user can write to {} ", folder.display()));
            assert_eq!(user.temporary_entries().len(), KERNELS);
            fs::remove_dir_all(user.path("tmp")).unwrap();
            chmod(&folder, 0o700);
        }
        let entry = &user.entries()[0];
        chmod(entry, 0o666);
        user.run().compiled_and_said_once("another user can write to");
        // Only root can give a file away.
        if std::os::unix::fs::chown(entry, Some(4321), None).is_ok() {
            user.run().compiled_and_said_once("belongs to user 4321");
        }
        user.run().came_from_the_cache();
    });
}
