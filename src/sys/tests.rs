//! Tests of the operating system queries whose results are stored.

use std::os::unix::fs::MetadataExt;

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux has mount namespaces")]
fn the_mount_namespace_id_is_the_inode_of_the_namespace() {
    let inode = std::fs::metadata("/proc/self/ns/mnt").unwrap().ino();
    assert_eq!(crate::sys::env::get_mount_namespace(), Some(inode));
}
