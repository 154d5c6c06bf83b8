//! Judges the requests that a package makes itself.

use bytes::Bytes;
use harness_egress::{ModelText, links, percent_decoded};
use harness_net::{Gate, HostPort, Outgoing};
use harness_session::Activity;
use http::{Response, header};
use url::{Position, Url};

use super::{CallGuard, headers, question, refuse_secrets};

/// Other types, such as PDFs and pictures, are not searched for links.
const TEXT_TYPES: [&str; 3] = ["text", "json", "xml"];

#[async_trait::async_trait]
impl Gate for CallGuard {
    async fn admit(&self, request: &mut Outgoing) -> Result<(), String> {
        refuse_secrets_in(request)?;
        let provenance = &self.session.provenance;
        let is_plain = headers::is_plain_get(request);
        let holds_nothing_new = if !self.is_guarding() {
            provenance.private_data().is_none()
        } else if let Some(recipient) = self.unallowed_recipient(request).await {
            if is_plain && provenance.knows(&request.url) {
                headers::remove_free_text(request);
            } else {
                self.decide(&recipient, question::describe(request), None).await?;
            }
            true
        } else {
            // A reader is asked for a known page by a URL that the package puts together.
            let page = links::whole(&request.url[Position::BeforePath..][1..]);
            self.is_own_host(&request.place) && page.is_some_and(|url| provenance.knows(&url))
        };
        if holds_nothing_new && is_plain {
            provenance.add_url(request.url.clone());
        }
        self.record_contact(request);
        Ok(())
    }

    async fn observe(&self, request: &Outgoing, response: &Response<Bytes>) {
        self.note_response(request);
        self.secrets.observe(request, response.status());
        let provenance = &self.session.provenance;
        let is_known = headers::is_plain_get(request) && provenance.knows(&request.url);
        let header = |name| {
            response.headers().get(name).map(|it| it.as_bytes()).map(String::from_utf8_lossy)
        };
        let is_text = header(header::CONTENT_TYPE)
            .is_none_or(|media_type| TEXT_TYPES.iter().any(|it| media_type.contains(it)));
        let mut found = if response.status().is_redirection() && is_known {
            Vec::from_iter(header(header::LOCATION).and_then(|it| request.url.join(&it).ok()))
        } else if response.status().is_success() && is_text {
            let page = request.url.clone();
            let body = response.body().clone();
            let finding = tokio::task::spawn_blocking(move || links::in_body(&page, &body));
            finding.await.unwrap_or_default()
        } else {
            // A redirect of a URL that the model wrote may hand its text on to another host.
            return;
        };
        // The model can write any link into a file of the project, so only those to its other files count.
        if provenance.project_file_at(&request.url).is_some() {
            found.retain(|it| it.query().is_none() && provenance.project_file_at(it).is_some());
        }
        let body = String::from_utf8_lossy(&request.body);
        let sent = [&request.url[Position::BeforePath..], &body].into_iter().filter(|_| !is_known);
        let written = ModelText::new(sent.chain(self.unknown_strings()));
        let server = Some(request.place.clone()).filter(|it| !self.is_own_host(it));
        provenance.add_links(found, server.as_slice(), &written);
    }
}

impl CallGuard {
    /// Returns who would get the request's text without the user's leave, if anyone would.
    async fn unallowed_recipient(&self, request: &Outgoing) -> Option<HostPort> {
        if !self.is_allowed(&request.place).await {
            return Some(request.place.clone());
        }
        let onward = embedded_url(&request.url).filter(|it| !self.session.provenance.knows(it))?;
        let place = HostPort::of(&onward)?;
        (!self.is_allowed(&place).await).then_some(place)
    }

    pub(super) fn note_response(&self, request: &Outgoing) {
        let provenance = &self.session.provenance;
        if let Some(file) = provenance.project_file_at(&request.url) {
            provenance.see_private(&format!("{file:?}"));
        }
        self.note_server(&request.place);
    }

    pub(super) fn record_contact(&self, request: &Outgoing) {
        self.record(Activity::Contacted, &request.place.to_string());
        request.key_names.iter().for_each(|name| self.record(Activity::UsedSecret, name));
    }
}

pub(super) fn refuse_secrets_in(request: &Outgoing) -> Result<(), String> {
    let headers =
        request.headers.iter().flat_map(|(name, value)| [name.as_ref(), value.as_bytes()]);
    refuse_secrets([request.url.as_str().as_bytes(), &request.body].into_iter().chain(headers))
}

/// Returns the URL that stands in the path of another, as readers and archives take the page to fetch.
fn embedded_url(url: &Url) -> Option<Url> {
    let path = &url[Position::BeforePath..Position::AfterPath];
    let query = &url[Position::AfterPath..Position::AfterQuery];
    [path.to_owned(), percent_decoded(path)].into_iter().find_map(|path| {
        let lowercase = path.to_ascii_lowercase();
        let start =
            ["http://", "https://"].into_iter().filter_map(|it| lowercase.find(it)).min()?;
        links::whole(&format!("{}{query}", &path[start..]))
    })
}
