"""KnowledgeService, which tool-execution serves, and KnowledgeKeyService, for the keys that guard it."""

from __future__ import annotations

from typing import Any

from tailrace.admin.v1 import knowledge_pb2 as pb
from tailrace.knowledge.v1.service_pb2 import OPERATION_FOLLOW_LINK, DescribeOperationsRequest, OperateRequest
from tailrace.knowledge.v1.service_pb2_grpc import KnowledgeServiceStub
from tailrace_engine.api.admin import key_message
from tailrace_engine.api.forwarding import Forwarder
from tailrace_engine.store.knowledge_keys import KnowledgeKeyStore
from tailrace_rpc.auth import Context, token_of
from tailrace_rpc.channels import Peer
from tailrace_rpc.passes import stands_for
from tailrace_rpc.refusals import not_found, unauthorized


class KnowledgeServicer(Forwarder):
    def __init__(self, peer: Peer, keys: KnowledgeKeyStore, admin_token: str) -> None:
        super().__init__(peer, KnowledgeServiceStub(peer.channel))
        self._keys = keys
        self._admin_token = admin_token

    async def admit(self, context: Context) -> None:
        token = token_of(context)
        if not (stands_for(token, self._admin_token) or await self._keys.has(token)):
            raise unauthorized("This takes a knowledge key. Make one with `tailrace knowledge keys create`.")

    async def Operate(self, request: OperateRequest, context: Context) -> Any:
        if request.operation != OPERATION_FOLLOW_LINK:
            await self.admit(context)
        return await self.forward("Operate", request)

    async def DescribeOperations(self, request: DescribeOperationsRequest, context: Context) -> Any:
        return await self.forward("DescribeOperations", request)


class KnowledgeKeyServicer:
    def __init__(self, keys: KnowledgeKeyStore) -> None:
        self._keys = keys

    async def CreateKnowledgeKey(
        self, request: pb.CreateKnowledgeKeyRequest, context: Context
    ) -> pb.CreateKnowledgeKeyResponse:
        key, api_key = await self._keys.add()
        return pb.CreateKnowledgeKeyResponse(key=key_message(key), api_key=api_key)

    async def ListKnowledgeKeys(
        self, request: pb.ListKnowledgeKeysRequest, context: Context
    ) -> pb.ListKnowledgeKeysResponse:
        return pb.ListKnowledgeKeysResponse(keys=map(key_message, await self._keys.all()))

    async def RevokeKnowledgeKey(
        self, request: pb.RevokeKnowledgeKeyRequest, context: Context
    ) -> pb.RevokeKnowledgeKeyResponse:
        if not await self._keys.delete(request.key_id):
            raise not_found("There is no such key.")
        return pb.RevokeKnowledgeKeyResponse()
