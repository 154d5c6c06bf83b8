//! Lists where each package manager keeps its settings, and which of them commands get.

use super::formats::Format;

pub(crate) struct Manager {
    pub(crate) name: &'static str,
    /// The prefixes of its environment variables, in any case. The rest of a name is a key.
    pub(super) prefixes: &'static [&'static str],
    /// The keys that carry over, separated by spaces. Case, `-` and `_` are ignored, and `*` stands
    /// for any text. The user's proxies are in no list, since they would bypass the jail's.
    pub(super) allowed_keys: &'static str,
    /// Its config files. A later one overrides an earlier one.
    pub(super) files: &'static [ConfigFile],
}

pub(super) struct ConfigFile {
    /// Its usual path in a home folder, which is its path in the jail's home.
    pub(super) path: &'static str,
    /// The environment variables that name another file.
    pub(super) variables: &'static [&'static str],
    pub(super) format: Format,
}

const fn file(
    path: &'static str,
    variables: &'static [&'static str],
    format: Format,
) -> ConfigFile {
    ConfigFile { path, variables, format }
}

/// The keys of npm and pnpm, which read each other's settings.
const NPM_KEYS: &str = "registry *:registry strict-ssl cafile ca ca[] replace-registry-host \
    omit-lockfile-registry-resolved fetch-* maxsockets network-concurrency prefer-offline \
    prefer-online audit audit-level fund update-notifier loglevel progress ignore-scripts \
    engine-strict legacy-peer-deps strict-peer-deps strict-peer-dependencies auto-install-peers \
    install-links install-strategy save-exact save-prefix package-lock lockfile lockfile-version \
    before min-release-age minimum-release-age* init-* node-linker shamefully-hoist hoist \
    hoist-pattern* public-hoist-pattern* resolution-mode virtual-store-dir-max-length \
    manage-package-manager-versions package-manager-strict disturl *-mirror *-binary-site";

pub(super) const MANAGERS: [Manager; 9] = [
    Manager {
        name: "pip",
        prefixes: &["PIP_"],
        allowed_keys: "index index-url extra-index-url no-index find-links trusted-host cert \
            timeout default-timeout retries constraint build-constraint pre prefer-binary \
            only-binary no-binary require-hashes require-virtualenv break-system-packages \
            no-cache-dir no-build-isolation disable-pip-version-check root-user-action \
            progress-bar use-feature uploaded-prior-to",
        files: &[
            file(".pip/pip.conf", &[], Format::PythonIni),
            file("Library/Application Support/pip/pip.conf", &[], Format::PythonIni),
            file(".config/pip/pip.conf", &["PIP_CONFIG_FILE"], Format::PythonIni),
        ],
    },
    Manager {
        name: "uv",
        prefixes: &["UV_"],
        allowed_keys: "index default-index index-url extra-index-url index-strategy no-index \
            find-links name url default explicit format native-tls system-certs insecure-host \
            allow-insecure-host http-timeout http-retries concurrent-* python python-preference \
            python-downloads managed-python no-managed-python *-install-mirror resolution \
            prerelease fork-strategy exclude-newer compile-bytecode no-build no-binary \
            only-binary constraint build-constraint require-hashes frozen locked no-sync \
            torch-backend required-version add-bounds preview",
        files: &[file(".config/uv/uv.toml", &["UV_CONFIG_FILE"], Format::Toml)],
    },
    Manager {
        name: "npm",
        prefixes: &["NPM_CONFIG_"],
        allowed_keys: NPM_KEYS,
        files: &[file(".npmrc", &["NPM_CONFIG_USERCONFIG", "npm_config_userconfig"], Format::Ini)],
    },
    Manager {
        name: "pnpm",
        prefixes: &["PNPM_CONFIG_"],
        allowed_keys: NPM_KEYS,
        files: &[
            file(".config/pnpm/rc", &[], Format::Ini),
            file(".config/pnpm/auth.ini", &[], Format::Ini),
            file(".config/pnpm/config.yaml", &[], Format::Yaml),
        ],
    },
    Manager {
        name: "yarn",
        prefixes: &["YARN_"],
        allowed_keys: "registry *:registry npm-registry-server strict-ssl enable-strict-ssl \
            cafile https-ca-file-path unsafe-http-whitelist network-timeout http-timeout \
            http-retry network-concurrency node-linker enable-telemetry enable-scripts \
            ignore-scripts ignore-engines save-prefix default-semver-range-prefix \
            npm-minimal-age-gate",
        files: &[file(".yarnrc", &[], Format::Yarnrc), file(".yarnrc.yml", &[], Format::Yaml)],
    },
    Manager {
        name: "corepack",
        prefixes: &["COREPACK_"],
        allowed_keys: "npm-registry integrity-keys default-to-latest enable-*",
        files: &[],
    },
    Manager {
        name: "cargo",
        prefixes: &["CARGO_"],
        allowed_keys: "registries*index registries*protocol registry-default net-retry \
            net-git-fetch-with-cli http-cainfo http-timeout http-multiplexing http-check-revoke \
            incremental build-jobs build-target build-rustflags profile-* resolver-*",
        files: &[
            file(".cargo/config", &[], Format::CargoToml),
            file(".cargo/config.toml", &[], Format::CargoToml),
            file(".cargo/credentials", &[], Format::Credentials),
            file(".cargo/credentials.toml", &[], Format::Credentials),
        ],
    },
    Manager {
        name: "go",
        prefixes: &["GO"],
        allowed_keys: "proxy noproxy sumdb nosumdb private insecure vcs flags toolchain \
            experiment 111module amd64 arm64 cgo-enabled",
        files: &[file(".config/go/env", &["GOENV"], Format::GoEnv)],
    },
    Manager {
        name: "maven",
        prefixes: &["MAVEN_"],
        allowed_keys: "opts args",
        files: &[file(".m2/settings.xml", &[], Format::MavenXml)],
    },
];

/// Files of credentials that several package managers read.
pub(super) const SHARED: Manager = Manager {
    name: "netrc",
    prefixes: &[],
    allowed_keys: "",
    files: &[file(".netrc", &["NETRC"], Format::Credentials)],
};
