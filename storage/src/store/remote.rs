//! Clients for S3, Azure and Google Cloud Storage, set up from environment variables.

use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::{BackoffConfig, ClientOptions, ObjectStore, RetryConfig};
use tarn_types::{Error, Result, SqlState};
use url::Url;

use super::{Variables, failure};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cloud {
    Aws,
    Azure,
    Google,
}

impl Cloud {
    pub fn of(scheme: &str) -> Option<Self> {
        match scheme {
            "s3" | "s3a" => Some(Self::Aws),
            "az" | "azure" | "abfs" | "abfss" => Some(Self::Azure),
            "gs" => Some(Self::Google),
            _ => None,
        }
    }

    fn prefix(self) -> &'static str {
        match self {
            Self::Aws => "AWS_",
            Self::Azure => "AZURE_",
            Self::Google => "GOOGLE_",
        }
    }

    fn usual_variables(self) -> &'static str {
        match self {
            Self::Aws => "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            Self::Azure => "AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ACCOUNT_KEY",
            Self::Google => "GOOGLE_APPLICATION_CREDENTIALS",
        }
    }

    /// The options that the variables set. Where two names set one option, the order of the names decides.
    fn options<K: FromStr>(self, variables: &Variables) -> Vec<(K, &str)> {
        let mut own: Vec<_> =
            variables.iter().filter(|(name, value)| name.starts_with(self.prefix()) && !value.is_empty()).collect();
        own.sort();
        own.into_iter().filter_map(|(name, value)| Some((name.to_lowercase().parse().ok()?, value.as_str()))).collect()
    }

    /// Whether the variables give credentials or waive them. Otherwise the client would ask a metadata service.
    fn has_credentials(self, variables: &Variables) -> bool {
        match self {
            Self::Aws => {
                use AmazonS3ConfigKey::*;
                let sets: [&[_]; 2] = [&[AccessKeyId, SecretAccessKey], &[WebIdentityTokenFile, RoleArn]];
                satisfies(&self.options(variables), &sets, &[SkipSignature])
            }
            Self::Azure => {
                use AzureConfigKey::*;
                let options = self.options(variables);
                let sets: [&[_]; 5] = [
                    &[AccessKey],
                    &[SasKey],
                    &[Token],
                    &[ClientId, ClientSecret, AuthorityId],
                    &[ClientId, FederatedTokenFile, AuthorityId],
                ];
                !options.contains(&(CredentialType, "managed_identity"))
                    && satisfies(&options, &sets, &[SkipSignature, UseEmulator, UseAzureCli])
            }
            Self::Google => {
                use GoogleConfigKey::*;
                let sets: [&[_]; 3] = [&[ServiceAccount], &[ServiceAccountKey], &[ApplicationCredentials]];
                let login = |home| Path::new(home).join(".config/gcloud/application_default_credentials.json");
                satisfies(&self.options(variables), &sets, &[SkipSignature])
                    || variables.get("HOME").is_some_and(|home| login(home).exists())
            }
        }
    }
}

/// Whether all the options of one of `sets` are given, or one of `switches` is on.
fn satisfies<K: PartialEq>(options: &[(K, &str)], sets: &[&[K]], switches: &[K]) -> bool {
    let value = |key: &K| options.iter().rfind(|(given, _)| given == key).map(|(_, value)| value.to_lowercase());
    sets.iter().any(|set| set.iter().all(|key| value(key).is_some()))
        || switches.iter().filter_map(value).any(|value| ["1", "true", "on", "yes", "y"].contains(&value.as_str()))
}

/// A client for the bucket of `root`, and the secrets that it was given.
pub(super) fn connect(
    root: &Url,
    variables: &Variables,
    instance_credentials: bool,
) -> Result<(Arc<dyn ObjectStore>, Vec<String>)> {
    let Some(cloud) = Cloud::of(root.scheme()) else {
        return Err(Error::unsupported(format_args!("a lake at a \"{}://\" location", root.scheme()))
            .hint("Give a folder, or a URL that starts with s3://, az:// or gs://."));
    };
    if !instance_credentials && !cloud.has_credentials(variables) {
        return Err(Error::new(SqlState::CONFIG_FILE_ERROR, format!("no credentials for \"{root}\"")).hint(format!(
            "Set {}, or {}SKIP_SIGNATURE=true for public data, or pass --instance-credentials to use the machine's role.",
            cloud.usual_variables(),
            cloud.prefix()
        )));
    }

    check_endpoints(cloud, variables)?;

    // A person is waiting, so a store that is down fails the query in seconds. A slow download has no limit.
    let client = ClientOptions::new()
        .with_connect_timeout(Duration::from_secs(2))
        .with_read_timeout(Duration::from_secs(8))
        .with_timeout_disabled();
    let backoff =
        BackoffConfig { init_backoff: Duration::from_millis(50), max_backoff: Duration::from_secs(1), base: 3.0 };
    let retry = RetryConfig { backoff, max_retries: 6, retry_timeout: Duration::from_secs(4) };
    macro_rules! build {
        ($builder:ty) => {{
            let builder = <$builder>::new().with_url(root.as_str()).with_client_options(client).with_retry(retry);
            let options = cloud.options(variables).into_iter();
            let builder = options.fold(builder, |builder, (key, value)| builder.with_config(key, value));
            builder.build().map(|store| Arc::new(store) as Arc<dyn ObjectStore>)
        }};
    }
    let store = match cloud {
        Cloud::Aws => build!(AmazonS3Builder),
        Cloud::Azure => build!(MicrosoftAzureBuilder),
        Cloud::Google => build!(GoogleCloudStorageBuilder),
    };
    let secrets = secrets(cloud, variables);
    let store = store.map_err(|error| {
        let cause = failure::redact(error.to_string(), &secrets);
        Error::new(SqlState::CONFIG_FILE_ERROR, format!("invalid settings for \"{root}\": {cause}"))
    })?;
    Ok((store, secrets))
}

/// The clients accept any text as an endpoint, and then panic at their first request.
fn check_endpoints(cloud: Cloud, variables: &Variables) -> Result<()> {
    const NAMES: [&str; 5] = ["ENDPOINT", "ENDPOINT_URL", "ENDPOINT_URL_S3", "STORAGE_ENDPOINT", "BASE_URL"];
    let is_valid = |url: &str| (url.starts_with("http://") || url.starts_with("https://")) && Url::parse(url).is_ok();
    for name in NAMES.map(|name| format!("{}{name}", cloud.prefix())) {
        if variables.get(&name).is_some_and(|url| !url.is_empty() && !is_valid(url)) {
            let message = format!("{name} is not a URL that starts with http:// or https://");
            return Err(Error::new(SqlState::CONFIG_FILE_ERROR, message));
        }
    }
    Ok(())
}

fn secrets(cloud: Cloud, variables: &Variables) -> Vec<String> {
    /// A shorter value, such as "true", would match ordinary words.
    const SHORTEST: usize = 6;
    let is_secret = |name: &str| ["KEY", "SECRET", "TOKEN"].iter().any(|word| name.contains(word));
    let own = variables.iter().filter(|(name, _)| name.starts_with(cloud.prefix()) && is_secret(name));
    let mut secrets: Vec<String> =
        own.map(|(_, value)| value.clone()).filter(|value| value.len() >= SHORTEST).collect();
    // One secret may contain another.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_complete_credentials_or_a_waiver_count() {
        let has = |cloud: Cloud, settings: &str| {
            let pairs = settings.split_whitespace().filter_map(|pair| pair.split_once('='));
            cloud.has_credentials(&pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
        };
        assert!(has(Cloud::Aws, "AWS_ACCESS_KEY_ID=a AWS_SECRET_ACCESS_KEY=b"));
        assert!(has(Cloud::Aws, "AWS_SKIP_SIGNATURE=TRUE"));
        assert!(!has(Cloud::Aws, "AWS_SKIP_SIGNATURE=false AWS_REGION=x"));
        assert!(!has(Cloud::Aws, "AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY="));
        assert!(!has(Cloud::Aws, "AWS_ROLE_ARN=a AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=/b"));
        assert!(has(Cloud::Azure, "AZURE_STORAGE_ACCOUNT_KEY=a"));
        assert!(!has(Cloud::Azure, "AZURE_STORAGE_ACCOUNT_KEY=a AZURE_CREDENTIAL_TYPE=managed_identity"));
        assert!(!has(Cloud::Azure, "AZURE_CLIENT_ID=a"));
        assert!(has(Cloud::Google, "GOOGLE_APPLICATION_CREDENTIALS=a"));
        assert!(!has(Cloud::Google, "AWS_ACCESS_KEY_ID=a AWS_SECRET_ACCESS_KEY=b"));
    }
}
