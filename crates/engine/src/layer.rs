//! What the engine's tower layers have in common.

/// The items of a `Service` that is ready when its field `inner` is, and has the same types.
macro_rules! like_inner {
    ($lifetime:lifetime) => {
        type Response = S::Response;
        type Error = S::Error;
        type Future = futures_util::future::BoxFuture<$lifetime, Result<S::Response, S::Error>>;

        fn poll_ready(
            &mut self,
            context: &mut std::task::Context<'_>,
        ) -> std::task::Poll<Result<(), S::Error>> {
            self.inner.poll_ready(context)
        }
    };
}

pub(crate) use like_inner;
