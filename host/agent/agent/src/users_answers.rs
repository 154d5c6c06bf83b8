//! Tells the egress guard of the URLs that the user gives in answer to the model's questions.

use std::sync::Arc;

use harness_loop::{Question, Questions};
use harness_runtime::Router;

pub(crate) struct UsersAnswers<Q> {
    pub(crate) questions: Q,
    pub(crate) router: Arc<Router>,
}

#[async_trait::async_trait]
impl<Q: Questions> Questions for UsersAnswers<Q> {
    async fn answer(&self, question: &Question) -> Option<String> {
        let answer = self.questions.answer(question).await?;
        // An option that the user picked is still the model's text.
        if !question.options.iter().any(|option| option.trim() == answer.trim()) {
            self.router.provenance().add_users_words(&answer);
        }
        Some(answer)
    }
}
