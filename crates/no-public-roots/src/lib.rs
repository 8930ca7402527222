//! sqlx trusts `webpki-roots` beside the root certificate that it is given, and has no setting against it.
//! Anyone can get a certificate from those authorities, so a check against one's own would prove nothing.
//! The workspace patches this in, and the store hands sqlx the system's authorities where they are wanted.

pub const TLS_SERVER_ROOTS: &[rustls_pki_types::TrustAnchor<'static>] = &[];
