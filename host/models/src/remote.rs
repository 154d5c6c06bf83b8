//! One model behind one endpoint, in any dialect.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::dialect::{Reader, Style};
use crate::http::{Answer, Client, Refusal};
use crate::lesson::Lesson;
use crate::text_tools::{self, Veil};
use crate::{
    Content, DialectName, Endpoint, Finish, Message, Model, ModelError, ModelOptions, OnProgress,
    Progress, Reply, ToolCalls, Transcript, lock, request,
};

const USAGE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub struct Remote {
    client: Client,
    options: ModelOptions,
    /// What this server's refusals have taught us.
    lessons: Mutex<Vec<Lesson>>,
}

impl Remote {
    /// Sends nothing yet. Fails on a header that cannot be sent.
    pub fn new(endpoint: Endpoint, options: ModelOptions) -> Result<Self, ModelError> {
        Ok(Self {
            client: Client::new(endpoint, options.dialect)?,
            options,
            lessons: Mutex::default(),
        })
    }

    /// Asks for a few tokens, once, which shows that the address, the key and the name are right.
    pub async fn try_out(&mut self) -> Result<(), ModelError> {
        self.options.max_output_tokens = Some(16);
        let mut transcript = Transcript::default();
        transcript.instruct("Answer with one word.".to_owned(), Vec::new());
        transcript.push(Message::User(vec![Content::text("Say OK.")]));
        self.reply(&transcript, &|_| {}).await.map(drop)
    }

    /// The names that the server has for its models.
    pub async fn served_models(&self) -> Result<Vec<String>, ModelError> {
        self.client.models().await.map_err(|error| self.client.explained(error))
    }

    async fn send(
        &self,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<Answer<'_>, ModelError> {
        loop {
            let lessons = [&lock(&self.lessons)[..], &transcript.lessons()].concat();
            let body =
                request::body(transcript, &Style { options: &self.options, lessons: &lessons });
            let refusal = match self.client.post(body).await? {
                Ok(answer) => return Ok(answer),
                Err(refusal) => refusal,
            };
            let Some(lesson) = self.lesson_in(&refusal, transcript, lessons) else {
                return Err(refusal.into());
            };
            match lesson {
                Lesson::StaleReasoning(_) => transcript.lessons().push(lesson),
                _ => lock(&self.lessons).push(lesson),
            }
            if let Some(loss) = lesson.loss() {
                on_progress(Progress::Notice(&format!("{} refuses {loss}.", self.options.name)));
            }
        }
    }

    /// A lesson that the refusal names, and that would change the request.
    fn lesson_in(
        &self,
        refusal: &Refusal,
        transcript: &Transcript,
        known: Vec<Lesson>,
    ) -> Option<Lesson> {
        // llama.cpp and OpenRouter have other statuses for a picture.
        let has_its_status = |lesson: &Lesson| match refusal.status {
            404 | 500 => *lesson == Lesson::NoImages,
            status => matches!(status, 400 | 422),
        };
        let body = |lessons: &[Lesson]| {
            request::body(transcript, &Style { options: &self.options, lessons })
        };
        let changes_it = |lesson: &Lesson| body(&known) != body(&[&known[..], &[*lesson]].concat());
        Lesson::named_in(&refusal.body, transcript.messages().len())
            .filter(has_its_status)
            .find(changes_it)
    }

    async fn attempt(
        &self,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        let mut answer = self.send(transcript, on_progress).await?;
        let (mut reader, mut last_news) = (Reader::new(&self.options, on_progress), Instant::now());
        while !reader.is_whole() {
            let Some(bytes) = answer.next().await? else { break };
            if reader.feed(&bytes)? {
                last_news = Instant::now();
            }
            self.client.check_patience(last_news.elapsed())?;
        }
        // Only the token counts can follow, and they are not worth a failure or a long wait.
        let rest = async {
            while !reader.is_over()
                && let Ok(Some(bytes)) = answer.next().await
                && reader.feed(&bytes).is_ok()
            {}
        };
        let _ = tokio::time::timeout(USAGE_TIMEOUT, rest).await;
        answer.drain().await;
        reader.finish(transcript.tools())
    }

    async fn attempt_with_text_tools(
        &self,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        let veil = Mutex::new(Veil::default());
        let veiled = |progress: Progress<'_>| match progress {
            Progress::Text(text) => match lock(&veil).pass(text).as_str() {
                "" => {}
                shown => on_progress(Progress::Text(shown)),
            },
            other => on_progress(other),
        };
        let mut reply = self.attempt(transcript, &veiled).await?;
        text_tools::take_calls(&mut reply, transcript.tools());
        Ok(Reply { opaque: None, ..reply })
    }
}

#[async_trait::async_trait]
impl Model for Remote {
    fn name(&self) -> &str {
        &self.options.name
    }

    fn context_tokens(&self) -> Option<usize> {
        Some(self.options.context_tokens)
    }

    async fn reply(
        &self,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        let ModelOptions { name, dialect, max_output_tokens, price, cache, .. } = &self.options;
        let reply = match self.options.tool_calls {
            ToolCalls::Native => self.attempt(transcript, on_progress).await,
            ToolCalls::Text => self.attempt_with_text_tools(transcript, on_progress).await,
        };
        let mut reply = reply.map_err(|error| self.client.explained(error))?;
        let usage = &mut reply.usage;
        // llama.cpp calls a response completed even then.
        if *dialect == DialectName::Responses
            && max_output_tokens.is_some_and(|limit| usage.output_tokens >= limit)
        {
            reply.finish = Finish::Length;
        }
        if usage.cost.is_none() && (usage.input_tokens > 0 || usage.output_tokens > 0) {
            usage.cost = price.as_ref().map(|price| price.of(usage, *cache));
        }
        Ok(Reply { model: name.clone(), ..reply })
    }
}
