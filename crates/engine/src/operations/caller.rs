//! Who is calling.

use stepwell_proto::proto;

use crate::{ApiError, Caller, Engine};

impl Engine {
    pub async fn describe_caller(
        &self,
        _: proto::DescribeCallerRequest,
    ) -> Result<proto::DescribeCallerResponse, ApiError> {
        Ok(proto::DescribeCallerResponse { name: Caller::current().principal.map(|name| name.to_string()) })
    }
}
