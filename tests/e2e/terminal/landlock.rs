//! What the broker gives a command under Landlock, in place of namespaces.

use super::{Jailed, LANDLOCK, SECRET, failed, passed, shell};
use crate::fixtures::assert_has;

#[test]
fn multiprocessing_works_and_the_users_shared_memory_is_out_of_reach() {
    let jail = Jailed::new(LANDLOCK);
    jail.write(
        "pool.py",
        "from multiprocessing import get_context, shared_memory\n\
         if __name__ == '__main__':\n  \
           for method in 'fork', 'spawn':\n    \
             with get_context(method).Pool(2) as pool: print(pool.map(abs, [-1, -2]))\n  \
           block = shared_memory.SharedMemory(create=True, size=1); block.buf[0] = 7\n  \
           again = shared_memory.SharedMemory(block.name); print(again.buf[0]); block.unlink()\n",
    );
    assert_has(jail.passes("/usr/bin/python3 pool.py"), "[1, 2]\n[1, 2]\n7");

    let users = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    std::fs::write(&users, SECRET).unwrap();
    let (path, name) = (users.path().display(), users.path().file_name().unwrap().display());
    let attach = format!(
        "from multiprocessing.shared_memory import *; m = SharedMemory('{name}'); print(bytes(m.buf))"
    );
    jail.is_refused(&format!("cat {path} || /usr/bin/python3 -c \"{attach}\" || unlink {path}"));
    assert!(users.path().exists());
}

#[test]
fn files_in_tmp_are_the_sessions_own() {
    let jail = Jailed::new(LANDLOCK);
    let users = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    std::fs::write(&users, SECRET).unwrap();
    let (theirs, own) = (users.path().display(), format!("/tmp/own-{}", fastrand::u64(..)));
    let outside = jail.write("../outside", SECRET).display().to_string();
    let [written, used, read, linked, replaced, entered] = jail.session([
        shell(&format!("mkdir {own} && echo one >{own}/a && echo two >>{own}/a")),
        shell(&format!(
            "test -f {own}/a && mv {own}/a {own}/b && ls -l {own} && cat {own}/b $TMPDIR/own-*/b && mv {own}/b kept && rm -r {own} && ! test -e {own}"
        )),
        shell(&format!("cat {theirs} || cat /tmp/..{theirs} || cat /tmp/../../../../../../..{outside}")),
        shell(&format!(
            "ln -s {outside} $TMPDIR/file; ln -s {} $TMPDIR/folder; cat /tmp/file || cat /tmp/folder/outside || echo a >/tmp/folder/new || ln /tmp/folder/outside /tmp/hard",
            jail.root.display()
        )),
        shell(&format!("echo changed >{theirs} && rm {theirs}")),
        shell("mkdir /tmp/a.folder && cd /tmp/a.folder"),
    ]);
    passed(written);
    assert_has(passed(used), "one\ntwo\none\ntwo");
    assert_eq!(jail.text("kept"), "one\ntwo\n");
    failed(read);
    failed(linked);
    passed(replaced);
    assert_has(failed(entered), "Use $TMPDIR");
    assert_eq!(std::fs::read_to_string(&users).unwrap(), SECRET);
    assert!(!std::path::Path::new(&own).exists());
}

#[test]
fn a_unix_socket_of_its_own_works_where_the_kernel_can_tell_it_from_the_users() {
    let jail = Jailed::new(LANDLOCK);
    let code = "import os; from socket import *; os.chdir(os.environ['TMPDIR']); s = socket(AF_UNIX); s.bind('s'); s.listen(); socket(AF_UNIX).connect('s')";
    let abi = "/usr/bin/python3 -c 'import ctypes; print(ctypes.CDLL(None).syscall(444, 0, 0, 1))'";
    let result = jail.sh(&format!("/usr/bin/python3 -c \"{code}\""));
    match jail.outside(abi).trim().parse::<u8>().unwrap() {
        9.. => passed(result),
        _ => failed(result),
    };
}
