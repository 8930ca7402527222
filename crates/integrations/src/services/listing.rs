//! Looks through an operation's pages for one item.

use stepwell_aws::Dialect;
use stepwell_json::Value;

use super::template::{items, merge};
use crate::Request;
use crate::aws::{CallError, Client};

/// A guard against an endless listing.
const PAGES_MAX: usize = 100;

pub struct Listing<'a> {
    pub operation: (&'a str, &'a str),
    /// The path of the items in a page.
    pub items: &'a str,
    /// The member that leads from a page to the next.
    pub token: &'a str,
}

impl Listing<'_> {
    /// The first item whose `member` is `wanted`.
    pub async fn find(
        &self,
        client: &Client,
        request: &Request,
        parameters: &Value,
        member: &str,
        wanted: &Value,
    ) -> Result<Option<Value>, CallError> {
        let mut parameters = parameters.clone();
        for _ in 0..PAGES_MAX {
            let page = client.call(self.operation, Dialect::Optimized, &parameters, Some(request)).await?;
            let found = items(&page, self.items).iter().find(|item| item.get(member) == Some(wanted));
            let (None, Some(token)) = (found, page.get(self.token)) else { return Ok(found.cloned()) };
            parameters = merge(&parameters, &Value::object([(self.token, token.clone())]));
        }
        Ok(None)
    }
}
