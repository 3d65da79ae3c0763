//! The MCP server that rmcp drives.

use super::tools;
use super::{Joined, Session, protocol};
use crate::store::Ask;
use anyhow::{Result, anyhow, ensure};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, CustomNotification, ListToolsResult,
    PaginatedRequestParams, ProtocolVersion, ServerConfig, Tool,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

const JOIN_PATIENCE: Duration = Duration::from_secs(10);

pub struct Server {
    pub info: ServerConfig,
    pub tools: Vec<Tool>,
    pub relays_permissions: bool,
    pub joined: watch::Receiver<Joined>,
    pub initialized: CancellationToken,
}

impl Server {
    async fn session(&self) -> Result<Arc<Session>> {
        let mut joined = self.joined.clone();
        let _ = tokio::time::timeout(JOIN_PATIENCE, joined.wait_for(Option::is_some)).await;
        let session =
            joined.borrow().clone().unwrap_or(Err("sluice is still starting".into())).map_err(|why| anyhow!(why))?;
        session.detached().map_or(Ok(session), |why| Err(anyhow!(why)))
    }

    async fn relay(&self, params: Option<serde_json::Value>) -> Result<()> {
        let ask: Ask = serde_json::from_value(params.unwrap_or_default())?;
        ensure!(crate::gateway::is_request_id(&ask.request_id), "its id is not five letters");
        let session = self.session().await?;
        session.store.clone().write(move |tx| tx.ask(session.id, &session.project, &ask)).await
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        self.info.clone()
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        ProtocolVersion::KNOWN_VERSIONS.iter().filter(|version| version.has_initialize()).cloned().collect()
    }

    async fn on_initialized(&self, _: NotificationContext<RoleServer>) {
        self.initialized.cancel();
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.clone()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if !self.tools.iter().any(|tool| tool.name == call.name) {
            let names: Vec<_> = self.tools.iter().map(|tool| &*tool.name).collect();
            return Err(ErrorData::invalid_params(
                format!("unknown tool `{}`; there are: {}", tools::quote(&call.name), names.join(", ")),
                None,
            ));
        }
        let answer = async { tools::call(self.session().await?, &call.name, call.arguments.unwrap_or_default()).await };
        let result = match answer.await {
            Ok(answer) => CallToolResult::success(vec![ContentBlock::text(answer.into_text())]),
            Err(error) => {
                CallToolResult::error(vec![ContentBlock::text(tools::Answer::new(format!("{error:#}")).into_text())])
            }
        };
        Ok(result.into())
    }

    async fn on_custom_notification(&self, notification: CustomNotification, _: NotificationContext<RoleServer>) {
        if self.relays_permissions
            && notification.method == protocol::PERMISSION_REQUEST
            && let Err(error) = self.relay(notification.params).await
        {
            tracing::error!("a permission request was not relayed: {error:#}");
        }
    }
}
