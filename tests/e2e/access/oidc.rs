//! JWTs, from an issuer on loopback.

use std::sync::Arc;
use std::time::SystemTime;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use axum::Router;
use axum::routing::get;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use parking_lot::Mutex;
use serde_json::{Value, json};
use stepwell_harness::{Server, Store};

use super::{allow, configure, outcome, write_policy};
use crate::definitions::with;
use crate::deployment;

struct Key(&'static str, Ed25519KeyPair);

impl Key {
    fn new(id: &'static str) -> Self {
        Self(id, Ed25519KeyPair::generate().unwrap())
    }

    fn public(&self) -> Value {
        json!({"kty": "OKP", "crv": "Ed25519", "kid": self.0, "x": BASE64_URL_SAFE_NO_PAD.encode(self.1.public_key())})
    }

    fn sign_as(&self, algorithm: &str, claims: &Value) -> String {
        let parts = [&json!({"alg": algorithm, "kid": self.0}), claims];
        let message = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(self.1.sign(message.as_bytes())))
    }

    fn sign(&self, claims: &Value) -> String {
        self.sign_as("EdDSA", claims)
    }
}

async fn start_issuer(keys: Arc<Mutex<Vec<Value>>>) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let discovery = json!({"issuer": url, "jwks_uri": format!("{url}/keys")}).to_string();
    let routes = Router::new()
        .route("/.well-known/openid-configuration", get(async move || discovery))
        .route("/keys", get(async move || json!({"keys": *keys.lock()}).to_string()));
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}

async fn listing(server: &Server, token: &str) -> String {
    outcome(&server.api.with_token(token), "ListStateMachines", json!({})).await
}

#[tokio::test]
async fn claims_decide_the_policy_and_only_the_issuers_keys_count() {
    let (key, published) = (Key::new("first"), Arc::new(Mutex::new(Vec::new())));
    published.lock().push(key.public());
    let issuer = start_issuer(Arc::clone(&published)).await;
    let deployment = deployment(Store::Sqlite).await;
    write_policy(&deployment, "all", &[allow("*", "*")]);
    configure(
        &deployment,
        &format!(
            "[[issuers]]\nurl = '{issuer}'\naudience = 'stepwell'\ngrants = [
                {{ claims = {{ groups = 'ops' }}, policy = 'all.json' }},
                {{ claims = {{ sub = 'system:serviceaccount:shop:*', 'kubernetes.io' = {{ namespace = 'shop' }} }}, policy = 'all.json' }},
            ]"
        ),
    );
    let server = deployment.start(&[]).await;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let claims = json!({"iss": issuer, "aud": ["stepwell"], "sub": "someone", "groups": ["staff", "ops"], "exp": now + 600});
    let account = |namespace| json!({"groups": null, "sub": "system:serviceaccount:shop:web", "kubernetes.io": {"namespace": namespace}});
    let cases = [
        (json!({}), "ok"),
        (account("shop"), "ok"),
        (account("other"), "AccessDeniedException"),
        (json!({"groups": ["staff"]}), "AccessDeniedException"),
        (json!({"exp": now - 600}), "ExpiredTokenException"),
        (json!({"exp": null}), "UnrecognizedClientException"),
        (json!({"nbf": now + 300}), "UnrecognizedClientException"),
        (json!({"aud": "another"}), "UnrecognizedClientException"),
        (json!({"iss": format!("{issuer}/other")}), "UnrecognizedClientException"),
    ];
    for (changes, expected) in cases {
        assert_eq!(
            listing(&server, &key.sign(&with(claims.clone(), changes.clone()))).await,
            expected,
            "{changes}"
        );
    }
    // As Cognito writes an access token. Its client stands in only for an audience that is not there.
    let mut access = with(claims.clone(), json!({"token_use": "access", "client_id": "stepwell"}));
    access.as_object_mut().unwrap().remove("aud");
    assert_eq!(listing(&server, &key.sign(&access)).await, "ok");
    let refused = [
        json!({"client_id": "another"}),
        json!({"client_id": null}),
        json!({"token_use": "id"}),
        json!({"token_use": null}),
        json!({"aud": "another"}),
        json!({"aud": []}),
        json!({"aud": 7}),
    ];
    for changes in refused {
        let token = key.sign(&with(access.clone(), changes.clone()));
        assert_eq!(listing(&server, &token).await, "UnrecognizedClientException", "{changes}");
    }
    let rotated = Key::new("second");
    let forged = [
        Key::new("first").sign(&claims),
        rotated.sign(&claims),
        key.sign_as("none", &claims),
        key.sign_as("HS256", &claims),
    ];
    for token in forged {
        assert_eq!(listing(&server, &token).await, "UnrecognizedClientException");
    }
    published.lock().push(rotated.public());
    assert_eq!(listing(&server, &rotated.sign(&claims)).await, "ok");
}
