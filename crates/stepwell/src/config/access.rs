//! The flags of access control, and the rules that reload.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use clap::builder::BoolishValueParser;
use miette::{IntoDiagnostic, Result, miette};
use stepwell_access::{Access, AuditLog, Files, Rules, Settings};
use stepwell_api::{Options, SignIn, Tls};
use stepwell_engine::Identity;

use super::file::{ConfigFile, access_settings, parse_toml};

#[derive(Args)]
pub struct AccessArguments {
    /// Listen beyond loopback though no principal or issuer is configured
    #[arg(long, env = "STEPWELL_ALLOW_ANONYMOUS", value_parser = BoolishValueParser::new())]
    pub allow_anonymous: bool,
    /// Serve /metrics without credentials
    #[arg(long, env = "STEPWELL_OPEN_METRICS", value_parser = BoolishValueParser::new())]
    pub open_metrics: bool,
    /// Speak only TLS, with this PEM certificate and its chain; reloaded when it changes
    #[arg(long, env = "STEPWELL_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, env = "STEPWELL_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
    /// Append a JSON line for each change and denial to this file [default: the node's log]
    #[arg(long, env = "STEPWELL_AUDIT_LOG", value_name = "FILE")]
    pub audit_log: Option<PathBuf>,
}

impl AccessArguments {
    /// Loads the rules in the configuration file, and keeps them up with it from now on.
    pub fn build(self, config: Option<(PathBuf, String)>, identity: &Identity) -> Result<Options> {
        let tls = match (self.tls_cert, self.tls_key) {
            (Some(certificate), Some(key)) => {
                Some(Tls::watch(certificate, key).map_err(|problem| miette!("{problem}"))?)
            }
            (None, None) => None,
            _ => return Err(miette!("--tls-cert and --tls-key go together. Give both, or neither")),
        };
        let audit = AuditLog::start(self.audit_log.clone()).map_err(|error| {
            miette!("cannot write the audit log {}: {error}", self.audit_log.unwrap_or_default().display())
        })?;
        let access = Arc::new(Access::new(Rules::default(), audit));
        let sign_in =
            config.map(|(path, text)| follow(path, &text, identity, &access)).transpose()?.flatten();
        if access.rules().checks_credentials() && access.audit.is_silenced() {
            tracing::error!("--log hides the audit log. Add stepwell_audit=info to it, or set --audit-log");
        }
        let (allows_anonymous, open_metrics) = (self.allow_anonymous, self.open_metrics);
        Ok(Options { access, tls, sign_in, allows_anonymous, open_metrics, ..Options::default() })
    }
}

/// What precedes a role's name in its ARN.
pub fn role_prefix(identity: &Identity) -> String {
    format!("arn:{}:iam::{}:role/", identity.partition(), identity.account())
}

impl ConfigFile {
    /// The roles and the egress policy, for a command that takes no requests.
    pub fn task_rules(&self, identity: &Identity) -> Result<Rules> {
        let Some((path, text)) = &self.source else { return Ok(Rules::default()) };
        let loaded = parse_toml(text).and_then(|mut table| {
            let settings = access_settings(&mut table)?;
            Rules::load_for_tasks(&settings, &self.folder, &role_prefix(identity), &mut Files::default())
        });
        loaded.map_err(|problem| miette!("{}: {problem}", path.display()))
    }
}

fn follow(path: PathBuf, text: &str, identity: &Identity, access: &Arc<Access>) -> Result<Option<SignIn>> {
    let role_prefix = role_prefix(identity);
    let folder = std::path::absolute(&path).into_diagnostic()?.with_file_name("");
    // A pipe can be read only once.
    let (mut files, can_change) = (Files::having(&path, text), path.is_file());
    let load = move |files: &mut Files| {
        let text = files.read(&path)?;
        let loaded = parse_toml(&text).and_then(|mut table| {
            let settings = access_settings(&mut table)?;
            Ok((Rules::load(&settings, &folder, &role_prefix, files)?, sign_in(&settings)))
        });
        loaded.map_err(|problem| format!("{}: {problem}", path.display()))
    };
    let (rules, sign_in) = load(&mut files).map_err(|problem| miette!("{problem}"))?;
    access.replace(rules);
    if can_change {
        let access = Arc::clone(access);
        files.watch("access rules", load, move |(rules, _)| access.replace(rules)).into_diagnostic()?;
    }
    Ok(sign_in)
}

fn sign_in(settings: &Settings) -> Option<SignIn> {
    settings.issuers.iter().find_map(|issuer| {
        Some(SignIn {
            issuer: issuer.url.clone(),
            client_id: issuer.console_client_id.clone()?,
            scope: issuer.console_scope.as_deref().unwrap_or("openid profile email").to_owned(),
        })
    })
}

/// Refuses to open a node to its network by accident.
pub fn check_exposure(address: SocketAddr, options: &Options) -> Result<()> {
    if address.ip().to_canonical().is_loopback() || options.access.rules().checks_credentials() {
        return Ok(());
    }
    if !options.allows_anonymous {
        return Err(miette!(
            "anyone who can reach {address} could run workflows, since no credentials are configured. Add \
             [[principals]] or [[issuers]] to stepwell.toml, listen on loopback, or pass --allow-anonymous"
        ));
    }
    tracing::warn!("no credentials are checked: anyone who can reach {address} can run workflows");
    Ok(())
}
