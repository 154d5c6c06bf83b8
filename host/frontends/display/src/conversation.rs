//! Short descriptions of a conversation's age, token usage and events.

use harness_base::pluralize;
use harness_loop::Event;
use harness_models::Usage;
use jiff::Timestamp;

use crate::excerpt;

/// Describes how long ago `time` was, such as `5 min ago`.
pub fn age(time: Timestamp) -> String {
    match Timestamp::now().duration_since(time).as_mins().unsigned_abs() {
        0 => "just now".to_owned(),
        minutes @ ..60 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}

/// Describes token usage and cost. Returns `None` if no tokens were counted.
pub fn describe_usage(
    Usage { input_tokens, cached_tokens, output_tokens, cost, .. }: &Usage,
) -> Option<String> {
    let cached = match cached_tokens {
        0 => String::new(),
        tokens => format!(" ({tokens} from the cache)"),
    };
    let cost =
        cost.filter(|cost| *cost > 0.0).map(|cost| format!(", ${cost:.4}")).unwrap_or_default();
    (*input_tokens > 0 || *output_tokens > 0).then(|| {
        format!("{} in{cached} and {output_tokens} out{cost}", pluralize(input_tokens, "token"))
    })
}

/// Describes a retry, model switch, compaction, reminder or notice. Returns `None` for any other
/// event.
pub fn describe_event(event: &Event) -> Option<String> {
    let cause = || event.error().map(|error| error.message().to_owned()).unwrap_or_default();
    Some(match event {
        Event::Retry { attempt, max_retries, wait_ms, .. } => {
            // Retries after a rate limit can exceed `max_retries`.
            let of =
                if attempt <= max_retries { format!(" of {max_retries}") } else { String::new() };
            format!("Retry {attempt}{of} in {:.1} s: {}", *wait_ms as f64 / 1000.0, cause())
        }
        Event::ModelSwitched { from, to, .. } => {
            format!("Switching from {from} to {to}: {}", cause())
        }
        Event::Compacted(it) => format!(
            "{} the conversation, from about {} to {} tokens.",
            if it.summary.is_some() { "Summarised" } else { "Folded" },
            it.tokens_before,
            it.tokens_after
        ),
        Event::Reminder { text } => format!("To the model: {}", excerpt(text, 300)),
        Event::Notice { message } => message.clone(),
        _ => return None,
    })
}
