//! `harness mcp add`.

use std::collections::BTreeMap;
use std::path::Path;

use harness_base::{Error, Result};
use harness_config::{McpOAuth, McpServer, McpTransport, Settings, mcp_tool_prefix};
use harness_mcp_settings::{McpScope, add_servers, cwd_for};

use super::status;
use crate::arguments::{AddServer, ProgramFlags, RemoteFlags, Transport};
use crate::{questions, terminal};

pub async fn add(settings: &Settings, flags: AddServer) -> Result<()> {
    let AddServer { name, target, project, transport, program, remote, .. } = flags;
    if name.is_empty() || mcp_tool_prefix(&name) != name {
        return Err(Error::usage(format_args!("{name:?} cannot start the name of a tool"))
            .with_hint("Use up to 32 ASCII letters, digits, - and _."));
    }
    if transport.is_none() && could_be_url(&target) {
        return Err(Error::usage("that could be a URL or a command").with_hint(
            "Start a URL with https://, or say which it is with --transport http or --transport stdio.",
        ));
    }
    let is_url = transport.map_or(target[0].contains("://"), |it| it != Transport::Stdio);
    let misplaced = match is_url {
        true => target.len() > 1 || program != ProgramFlags::default(),
        false => remote != RemoteFlags::default(),
    };
    if misplaced {
        return Err(Error::usage("what is for a URL and what is for a command cannot be mixed")
            .with_hint("`harness mcp add --help` says which is which."));
    }
    let scope = if project { McpScope::Project } else { McpScope::User };
    let mut server = match is_url {
        true => at_url(&target[0], transport, remote)?,
        false => of_command(target, program, scope, settings)?,
    };
    server.expand_variables_if_any();
    if server.downloads_itself() && !server.has_network() && questions::is_terminal() {
        server.network = questions::confirm("Its command downloads it. Give it the network?")?;
    }
    let mut values = server.headers.values().chain(server.env.values());
    if scope == McpScope::Project && values.any(|value| !value.contains("${")) {
        terminal::note(
            "Its headers and variables are written to the project's file as they are. For a key, write '${NAME}'.",
        );
    }
    let path = add_servers(settings, scope, &BTreeMap::from([(name.clone(), server)]))?;
    terminal::note(&format!("Added {name} to {}.", path.display()));
    status::try_new(settings, &[name], scope).await
}

/// Whether the target is like `example.com/mcp` or `${BASE}/mcp`, and no file.
fn could_be_url(target: &[String]) -> bool {
    let [word] = target else { return false };
    let start = word.split_once('/').map_or("", |(start, _)| start);
    let is_like_host = start.contains(['.', ':', '$']) && !start.starts_with('.');
    is_like_host && !word.contains("://") && !Path::new(word).exists()
}

fn at_url(url: &str, transport: Option<Transport>, flags: RemoteFlags) -> Result<McpServer> {
    if !["http://", "https://", "${"].iter().any(|start| url.starts_with(start)) {
        return Err(Error::usage("the URL starts with neither http:// nor https://")
            .with_hint("Give the address that the server's manual names."));
    }
    Ok(McpServer {
        url: Some(url.to_owned()),
        transport: (transport == Some(Transport::Sse)).then_some(McpTransport::Sse),
        headers: pairs(&flags.header, ':', "--header 'NAME: VALUE'")?,
        bearer_variable: flags.bearer_variable,
        oauth: McpOAuth {
            client_id: flags.client_id,
            client_secret_variable: flags.client_secret_variable,
            scopes: flags.oauth_scope,
            callback_port: flags.callback_port,
        },
        ..McpServer::default()
    })
}

fn of_command(
    mut words: Vec<String>,
    flags: ProgramFlags,
    scope: McpScope,
    settings: &Settings,
) -> Result<McpServer> {
    let project = &settings.project.folder;
    let mut server = McpServer {
        command: Some(words.remove(0)),
        args: words,
        cwd: flags.cwd,
        env: pairs(&flags.env, '=', "--env NAME=VALUE")?,
        pass_env: flags.pass_env,
        read_dirs: flags.read_dir,
        network: flags.network,
        jail: flags.no_jail.then_some(false),
        ..McpServer::default()
    };
    let must_start_here = server.cwd.is_none() && server.names_a_path_in(project);
    if scope == McpScope::Project {
        server.cwd = server.cwd.or(must_start_here.then(|| cwd_for(settings, project)));
        return Ok(server);
    }
    // The user's server is used in every project, and must not run another one's file of that name.
    if must_start_here {
        if std::env::home_dir().is_some_and(|home| home.starts_with(project)) {
            return Err(Error::usage(
                "the command names a file here, so it would get your whole home folder",
            )
            .with_hint("Move the server to a folder of its own, and add it from there."));
        }
        terminal::note(&format!(
            "The command names a file here, so in every project it starts in {} and can read that folder.",
            project.display()
        ));
        server.cwd = Some(project.to_owned());
        server.read_dirs.push(project.to_owned());
    }
    for folder in server.read_dirs.iter_mut().filter(|it| !it.starts_with("~")) {
        *folder = project.join(&folder);
    }
    Ok(server)
}

/// The error does not quote what was typed, since that may be a key.
fn pairs(typed: &[String], separator: char, form: &str) -> Result<BTreeMap<String, String>> {
    let pair = |text: &String| {
        let (name, value) =
            text.split_once(separator).filter(|(name, _)| !name.trim().is_empty())?;
        Some((name.trim().to_owned(), value.trim().to_owned()))
    };
    typed.iter().map(pair).collect::<Option<_>>().ok_or_else(|| {
        Error::usage(format_args!("a value has no name and `{separator}` before it"))
            .with_hint(format_args!("Write it as {form}."))
    })
}
