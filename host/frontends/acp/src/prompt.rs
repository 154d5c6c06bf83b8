//! Converts the editor's prompt to a [`Task`].

use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource as Resource};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use harness_base::{Error, Result};
use harness_config::Settings;
use harness_prompt::Task;
use url::Url;

pub(crate) enum Attached {
    /// A name and the text. An editor sends a buffer's current contents, saved or not.
    Text(String, String),
    /// A name and the image's bytes in base64.
    Picture(String, String),
}

/// Splits a prompt into its text and attachments. A link to a file becomes an `@path` mention, so
/// that the usual file access checks apply.
pub(crate) fn read(blocks: Vec<ContentBlock>) -> Result<(String, Vec<Attached>)> {
    let mut text = String::new();
    let mut attached = Vec::new();
    for block in blocks {
        match block {
            ContentBlock::Text(it) => text += &it.text,
            ContentBlock::Image(it) => {
                attached.push(Attached::Picture("the image".to_owned(), it.data))
            }
            ContentBlock::ResourceLink(it) => match path_of(&it.uri) {
                Some(path) => text += &format!(" @\"{path}\" "),
                None => text += &format!(" {} ", it.uri),
            },
            ContentBlock::Resource(it) => match it.resource {
                Resource::TextResourceContents(it) => {
                    // The URI of a selection has the line range as its fragment.
                    let lines = it.uri.find('#').map_or("", |at| &it.uri[at..]);
                    let name = path_of(&it.uri).map_or_else(|| it.uri.clone(), |path| path + lines);
                    text += &format!(" {name} ");
                    attached.push(Attached::Text(name, it.text));
                }
                Resource::BlobResourceContents(it) => {
                    attached.push(Attached::Picture(it.uri, it.blob))
                }
                _ => return Err(unsupported()),
            },
            _ => return Err(unsupported()),
        }
    }
    Ok((text, attached))
}

pub(crate) fn task(settings: &Settings, text: &str, attached: Vec<Attached>) -> Result<Task> {
    let text = if text.trim().is_empty() && !attached.is_empty() {
        "See what is attached."
    } else {
        text.trim()
    };
    attached.into_iter().try_fold(Task::compose(settings, text)?, |task, it| match it {
        Attached::Text(name, text) => Ok(task.with_text(&name, &text)),
        Attached::Picture(name, data) => {
            task.with_picture(settings, &name, &STANDARD.decode(data).unwrap_or_default())
        }
    })
}

fn path_of(uri: &str) -> Option<String> {
    let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
    url.to_file_path().ok()?.into_os_string().into_string().ok()
}

fn unsupported() -> Error {
    Error::usage("the prompt has a part that is neither text, a file nor an image")
        .with_hint("Remove it.")
}
