//! Unix sockets at paths of any length.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
pub use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, UnixAddr};

/// Calls `operation` with an address for `path`. A socket address is limited to about 104 bytes, so a long `path` is
/// passed as a file name, with its parent as the working directory.
fn with_short_address<T>(path: &Path, operation: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let (Some(directory), Some(name), 100..) = (path.parent(), path.file_name(), path.as_os_str().len()) else {
        return operation(path);
    };
    let previous_directory = File::open(".");
    std::env::set_current_dir(directory)?;
    let result = operation(Path::new(name));
    if let Ok(previous_directory) = previous_directory {
        nix::unistd::fchdir(previous_directory).ok();
    }
    result
}

/// Connects to `path` without blocking, because the backlog of a suspended listener can be full.
pub fn connect_socket(path: &Path) -> io::Result<UnixStream> {
    let stream = UnixStream::from(socket::socket(AddressFamily::Unix, SockType::Stream, SockFlag::empty(), None)?);
    fcntl(&stream, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    stream.set_nonblocking(true)?;
    // The send buffer is enlarged to 128 KiB so that a client's message to the worker, which includes its environment
    // variables, should fit. The default size on macOS is only 8 KB.
    socket::setsockopt(&stream, socket::sockopt::SndBuf, &(128 << 10)).ok();
    with_short_address(path, |path| Ok(socket::connect(stream.as_raw_fd(), &UnixAddr::new(path)?)?))?;
    Ok(stream)
}

pub fn bind_socket(path: &Path) -> io::Result<UnixListener> {
    with_short_address(path, |path| UnixListener::bind(path))
}
