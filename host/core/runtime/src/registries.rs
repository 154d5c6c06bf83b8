//! Works out which hosts `--net registries` stands for: the user's package indexes, and the hosts
//! from which those say that they serve their files.

use std::time::Duration;

use futures_util::future::join_all;
use harness_jail::{Index, IndexProtocol, Spec, registry_indexes};
use harness_net::client::client_for;
use harness_net::{HostPattern, HostPort};
use url::{Host, Url};

const TIMEOUT: Duration = Duration::from_secs(10);
/// How much of an index's page is read. The first links are enough.
const MAX_PAGE_BYTES: usize = 64 << 10;

/// The hosts that `--net registries` stands for.
pub(crate) struct RegistryHosts {
    /// Those that the user's own settings and tools name.
    pub(crate) indexes: Vec<HostPattern>,
    /// Those that an index names, which are trusted less.
    pub(crate) downloads: Vec<HostPattern>,
}

/// Finds the hosts. An index that does not answer adds only its own.
pub(crate) async fn hosts(spec: Spec) -> RegistryHosts {
    let asked = tokio::task::spawn_blocking(move || registry_indexes(&spec));
    let indexes = asked.await.unwrap_or_default();
    let downloads = join_all(indexes.iter().map(download_host)).await;
    RegistryHosts {
        indexes: indexes.iter().flat_map(|index| index.host().parse()).collect(),
        downloads: downloads.iter().flatten().flat_map(|host| host.parse()).collect(),
    }
}

async fn download_host(index: &Index) -> Option<String> {
    let root = Url::parse(&format!("{}/", index.url.as_str().trim_end_matches('/'))).ok()?;
    let file = match index.protocol {
        IndexProtocol::CargoSparse => {
            let config = read_page(&root.join("config.json").ok()?).await?;
            serde_json::from_str::<serde_json::Value>(&config).ok()?["dl"].as_str()?.parse().ok()?
        }
        // A public index has pip, and too long a list of projects. A private one may lack pip.
        IndexProtocol::PythonSimple => match first_link(&root.join("pip/").ok()?).await {
            Some(file) => file,
            None => {
                first_link(&first_link(&root).await.filter(|it| it.origin() == root.origin())?)
                    .await?
            }
        },
        IndexProtocol::Other => return None,
    };
    // A remote index must not open a port of the user's machine, an address on their network, or a
    // pattern of hosts.
    let is_named = |url: &Url| matches!(url.host(), Some(Host::Domain(name)) if !name.trim_end_matches('.').ends_with("localhost"));
    let is_allowed =
        (is_named(&file) || file.host() == root.host()) && !file.host_str()?.contains('*');
    HostPort::of(&file).filter(|_| is_allowed).map(|host| host.to_string())
}

async fn first_link(page: &Url) -> Option<Url> {
    let html = read_page(page).await?;
    let (_, anchor) = html.split_once("<a ")?;
    let (_, link) = anchor.split_once("href=")?;
    page.join(link.split(['"', '\'']).nth(1)?).ok()
}

async fn read_page(url: &Url) -> Option<String> {
    let client = client_for(url).timeout(TIMEOUT).build().ok()?;
    let request = client.get(url.clone()).header("accept", "text/html, */*;q=0.1");
    let mut response = request.send().await.ok().filter(|it| it.status().is_success())?;
    let mut page = Vec::new();
    while page.len() < MAX_PAGE_BYTES
        && let Some(chunk) = response.chunk().await.ok()?
    {
        page.extend(chunk);
    }
    Some(String::from_utf8_lossy(&page).into_owned())
}
