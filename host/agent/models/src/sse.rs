//! Parses a response body into server-sent events, however it is split into chunks. A body that is
//! not an event stream is kept whole, since some servers answer a streaming request with plain
//! JSON.

#[derive(Debug, Default)]
pub(crate) struct Parser {
    /// The line that has not ended yet.
    line: Vec<u8>,
    after_carriage_return: bool,
    event: Event,
    /// The body so far, until an event field shows that it is a stream.
    plain: Vec<u8>,
    is_stream: bool,
    is_json_lines: bool,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Event {
    pub(crate) name: String,
    pub(crate) data: String,
}

/// What is left when the body ends.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Rest {
    /// The last event, if it lacked its closing blank line.
    Events(Vec<Event>),
    NotAStream(String),
}

impl Parser {
    /// With `is_json_lines`, each line that starts a JSON object is the data of one event.
    pub(crate) fn new(is_json_lines: bool) -> Self {
        Self { is_json_lines, ..Self::default() }
    }

    /// Returns the events that `bytes` completes, except those without data.
    pub(crate) fn feed(&mut self, mut bytes: &[u8]) -> Vec<Event> {
        if !self.is_stream {
            self.plain.extend_from_slice(bytes);
        }
        let mut events = Vec::new();
        while let Some(&first) = bytes.first() {
            if std::mem::take(&mut self.after_carriage_return) && first == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) else {
                self.line.extend_from_slice(bytes);
                break;
            };
            self.line.extend_from_slice(&bytes[..end]);
            self.after_carriage_return = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
            events.extend(self.end_line());
        }
        events
    }

    pub(crate) fn finish(mut self) -> Rest {
        let events = self.end_line().into_iter().chain(self.end_line()).collect();
        if self.is_stream {
            Rest::Events(events)
        } else {
            Rest::NotAStream(
                String::from_utf8_lossy(&self.plain).trim_start_matches('\u{FEFF}').to_owned(),
            )
        }
    }

    fn end_line(&mut self) -> Option<Event> {
        if self.line.is_empty() {
            return Some(std::mem::take(&mut self.event))
                .filter(|event| !event.data.trim().is_empty());
        }
        let line = String::from_utf8_lossy(&self.line);
        if self.is_json_lines && line.starts_with("{\"") {
            let event = Event { name: String::new(), data: line.into_owned() };
            self.is_stream = true;
            self.line.clear();
            return Some(event);
        }
        let (field, value) =
            line.trim_start_matches('\u{FEFF}').split_once(':').unwrap_or((&line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "event" => self.event.name = value.to_owned(),
            "data" if self.event.data.is_empty() => self.event.data = value.to_owned(),
            "data" => self.event.data.extend(["\n", value]),
            _ => {}
        }
        self.is_stream |= matches!(field, "event" | "data");
        self.line.clear();
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_line_ending_and_any_split_give_the_same_events() {
        let stream = "\u{FEFF}data: é\n\n: comment\n\ndata:\n\nevent: error\ndata:a\ndata: b\nid: 1\n\ndata: last";
        let event = |name: &str, data: &str| Event { name: name.into(), data: data.into() };
        for ending in ["\n", "\r\n", "\r"] {
            let bytes = stream.replace('\n', ending).into_bytes();
            for size in 1..=bytes.len() {
                let mut parser = Parser::default();
                let events: Vec<_> =
                    bytes.chunks(size).flat_map(|piece| parser.feed(piece)).collect();
                assert_eq!(events, [event("", "é"), event("error", "a\nb")]);
                assert_eq!(parser.finish(), Rest::Events(vec![event("", "last")]));
            }
        }
    }

    #[test]
    fn plain_json_is_kept_whole() {
        let body = "{\n  \"data\": 1\n}\n";
        let mut parser = Parser::default();
        assert_eq!(parser.feed(body.as_bytes()), []);
        assert_eq!(parser.finish(), Rest::NotAStream(body.to_owned()));
    }
}
