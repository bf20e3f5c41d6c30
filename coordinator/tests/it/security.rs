use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use npufuzz_coordinator::{Error, Port, SecurityConfig, Tls};
use npufuzz_model::Soc;
use npufuzz_proto::farm_client::FarmClient;
use npufuzz_proto::report::Outcome;
use npufuzz_proto::request::Body;
use npufuzz_proto::{
    Backup, ClientError, Hello, ListFindings, MAX_MESSAGE_BYTES, PROTOCOL_VERSION, Remote, Request,
    Token, from_agent,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use crate::rig::{Rig, Setup, scope};

const SECRET: &str = "0123456789abcdef0123";

fn token(text: &str) -> Option<Token> {
    Some(Token::parse(text, "the test").unwrap())
}

#[tokio::test]
async fn without_the_token_only_health_and_metrics_answer() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::with(state.path(), Setup { token: token(SECRET), ..Setup::default() }).await;
    rig.begin(scope(&["aclnnAbs"], None)).await;
    for wrong in [None, token("0123456789abcdef012"), token("0123456789abcdef0124")] {
        let mut client = Remote::new(&rig.url, wrong, None).unwrap().connect().await.unwrap();
        let hello = from_agent::Body::Hello(Hello { name: "x".into(), ..Hello::default() });
        let refusals = [
            client.ask(Body::ListFindings(ListFindings {})).await.unwrap_err(),
            client.ask(Body::Backup(Backup {})).await.unwrap_err(),
            client.ask(Body::StartCampaign(scope(&[], None))).await.unwrap_err(),
            client.work(tokio_stream::iter([hello.into()])).await.unwrap_err(),
        ];
        for refusal in refusals {
            assert!(
                matches!(&refusal, ClientError::Refused(why) if why.contains("token")),
                "{refusal}"
            );
        }
    }
    for (method, path, status) in [
        ("GET", "/healthz", 200),
        ("GET", "/metrics", 200),
        ("GET", "/", 401),
        ("GET", "/findings", 401),
        ("POST", "/no/such/route", 401),
    ] {
        assert_eq!(rig.fetch(method, path, &[]).await.0, status, "{path}");
    }
    let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("anyone:{SECRET}")));
    for (offered, status) in
        [(basic.as_str(), 404), (&format!("Bearer {SECRET}"), 404), ("Bearer x", 401)]
    {
        assert_eq!(
            rig.fetch("GET", "/no/such/route", &[("authorization", offered)]).await.0,
            status
        );
    }
}

#[tokio::test]
async fn another_site_can_neither_read_nor_act_through_a_browser() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    for (method, header, status) in [
        ("GET", ("host", "other.example"), 403),
        ("GET", ("host", "localhost:7471"), 404),
        ("POST", ("origin", "http://other.example"), 403),
        ("POST", ("sec-fetch-site", "cross-site"), 403),
        ("POST", ("origin", rig.http.as_str()), 404),
    ] {
        assert_eq!(rig.fetch(method, "/no/such/route", &[header]).await.0, status, "{header:?}");
    }
}

#[tokio::test]
async fn an_address_beyond_loopback_is_not_bound_without_a_token() {
    let refusal = Port::bind(([0, 0, 0, 0], 0).into(), None, None).await.err();
    assert!(matches!(refusal, Some(Error::Unprotected(_))));
}

#[tokio::test]
async fn both_ports_speak_tls() {
    let folder = tempfile::tempdir().unwrap();
    let [cert, key, other] =
        ["cert.pem", "key.pem", "other.pem"].map(|name| folder.path().join(name));
    let generate = || rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let own = generate();
    std::fs::write(&cert, own.cert.pem()).unwrap();
    std::fs::write(&key, own.signing_key.serialize_pem()).unwrap();
    std::fs::write(&other, generate().cert.pem()).unwrap();
    let files =
        SecurityConfig { tls_cert: Some(cert.clone()), tls_key: Some(key), token_file: None };
    let tls = Some((Tls::configured(&files).unwrap().unwrap(), cert));
    let rig = Rig::with(&folder.path().join("state"), Setup { tls, ..Setup::default() }).await;

    rig.begin(scope(&["aclnnAbs"], None)).await;
    assert_eq!(rig.agent(Soc::Ascend910B).await.take().await.job.operator, "aclnnAbs");
    assert!(Remote::new(&rig.url, None, Some(&other)).unwrap().connect().await.is_err());

    let mut roots = RootCertStore::empty();
    roots.add(own.cert.der().clone()).unwrap();
    #[allow(deprecated, reason = "the build has one provider")]
    let client = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    let address = rig.http.trim_start_matches("https://");
    let _silent_client = tokio::net::TcpStream::connect(address).await.unwrap();
    let tcp = tokio::net::TcpStream::connect(address).await.unwrap();
    let connector = tokio_rustls::TlsConnector::from(std::sync::Arc::new(client));
    let mut stream = connector.connect("127.0.0.1".try_into().unwrap(), tcp).await.unwrap();
    stream.write_all(b"GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n").await.unwrap();
    let mut status = [0; 12];
    stream.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");
}

#[tokio::test]
async fn another_protocol_version_is_told_what_to_install() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    let channel = tonic::transport::Endpoint::from_shared(rig.url.clone()).unwrap().connect_lazy();
    let mut request = tonic::Request::new(Request::default());
    request.metadata_mut().insert("npufuzz-protocol", (PROTOCOL_VERSION + 1).into());
    let status = FarmClient::new(channel).ask(request).await.unwrap_err();
    let explained = rig.remote.connect().await.unwrap().explain(&status);
    let ClientError::Refused(message) = explained else {
        panic!("it would be retried: {explained}")
    };
    assert!(message.contains(&format!("the caller has protocol {}", PROTOCOL_VERSION + 1)));
    assert!(message.contains(concat!("install npufuzz ", env!("CARGO_PKG_VERSION"))));
}

#[tokio::test]
async fn a_message_past_the_limit_ends_its_stream_and_nothing_else() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::start(state.path()).await;
    rig.begin(scope(&["aclnnAbs"], None)).await;
    let mut agent = rig.agent(Soc::Ascend910B).await;
    let held = agent.take().await;
    agent.end(&held, Outcome::ResultJson(vec![b' '; MAX_MESSAGE_BYTES]), Duration::ZERO);
    assert_eq!(agent.next().await.unwrap_err().code(), tonic::Code::OutOfRange);
    assert_eq!(rig.agent(Soc::Ascend910B).await.take().await.job.operator, "aclnnAbs");
}
