//! Which `harness.toml` and `harness.lock` apply in a subfolder of a repository.

use serde_json::json;

use super::monorepo::monorepo;
use super::{NAMESPACES, SECRET};
use crate::conversations::assert_lacks;
use crate::fixtures::assert_has;

#[test]
fn the_nearest_apply_and_pin_edits_those() {
    let (jail, root) = monorepo(NAMESPACES);
    let top = root.to_str().unwrap();
    jail.harness(&["pin", "workspace", "--folder", top]).ok();
    jail.harness(&["unpin", "terminal"]).says("Using the pins of").ok();
    assert_lacks(jail.text("../../harness.toml"), "terminal");
    assert!(!jail.project.join("harness.toml").exists());
    assert_lacks(jail.harness(&["tools"]).ok(), "run_command");
    assert_has(jail.harness(&["tools", "--folder", "."]).ok(), "run_command");

    jail.write("../../harness.toml", "hide = ['/packages/lib/private.txt']");
    jail.write("../lib/private.txt", SECRET);
    jail.write("harness.toml", "");
    assert_has(jail.harness(&["tools"]).ok(), "run_command");
    jail.call("read_file", json!({"path": "../lib/private.txt"})).fails("is hidden");
}

#[test]
fn trust_in_the_roots_settings_is_shared_and_each_env_keeps_its_own() {
    let (jail, root) = monorepo(NAMESPACES);
    let top = root.to_str().unwrap();
    jail.write("../../harness.toml", "pass_env = ['FROM_ROOT']");
    jail.write("../../.env", "HARNESS_MAX_SNAPSHOT_MIB=77");
    jail.harness(&["tools"]).says("not trusted it in this project: pass_env");
    jail.harness(&["trust", "--yes", "--folder", top]).ok();
    assert_lacks(jail.harness(&["tools"]).stderr, "Left out");

    jail.write(".env", "HARNESS_MAX_SNAPSHOT_MIB=88");
    jail.harness(&["tools"]).says("HARNESS_MAX_SNAPSHOT_MIB");
    jail.harness(&["trust", "--yes"]).ok();
    for flags in [&["tools"][..], &["tools", "--folder", top]] {
        assert_lacks(jail.harness(flags).stderr, "Left out");
    }
    jail.harness(&["trust", "--revoke"]).ok();
    jail.harness(&["tools"]).says("pass_env").says("HARNESS_MAX_SNAPSHOT_MIB");
}

#[test]
fn a_command_cannot_shadow_them_with_a_file_of_its_own() {
    let (jail, _) = monorepo(NAMESPACES);
    jail.write("../../harness.toml", "max_steps = 4321");
    jail.passes("touch harness.toml");
    assert_has(jail.harness(&["config", "--trust"]).ok(), "4321");
    jail.harness(&["tools", "--trust"]).says("may have written it: the use of the pins");

    jail.harness(&["trust", "--yes"]).ok();
    assert_lacks(jail.harness(&["config"]).ok(), "4321");
    assert_lacks(jail.harness(&["tools"]).stderr, "Left out");

    jail.passes("mkdir .git");
    jail.harness(&["tools"]).says("does not apply, as");
    jail.call("read_file", json!({"path": "../../package.json"})).fails("outside the granted");
}
