//! A line transport on stdin and stdout. Unlike the SDK's own, it limits the length of a line.

use std::io;

use agent_client_protocol::Lines;
use futures_util::{Sink, SinkExt, Stream, TryStreamExt};
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec, LinesCodecError};

/// The longest incoming message, in MiB. It fits two images of the maximum size.
const MAX_MIB: usize = 80;

pub(crate) fn lines() -> Lines<
    impl Sink<String, Error = io::Error> + Send + 'static,
    impl Stream<Item = io::Result<String>> + Send + 'static,
> {
    let outgoing = FramedWrite::new(tokio::io::stdout(), LinesCodec::new());
    let incoming =
        FramedRead::new(tokio::io::stdin(), LinesCodec::new_with_max_length(MAX_MIB << 20));
    Lines::new(
        SinkExt::<String>::sink_map_err(outgoing, to_io_error),
        incoming.map_err(to_io_error),
    )
}

fn to_io_error(error: LinesCodecError) -> io::Error {
    match error {
        LinesCodecError::Io(error) => error,
        LinesCodecError::MaxLineLengthExceeded => {
            io::Error::other(format!("a message has more than {MAX_MIB} MiB. Attach less."))
        }
    }
}
