"""A gRPC and a WebSocket server, as a program. Both want the real token, and answer "token" with it."""

import asyncio
import concurrent.futures
import ssl

import grpc
import websockets
from support.home import SECRET
from support.internet import ADDRESS, FILES, GRPC_PLAIN_PORT, GRPC_PORT, WEBSOCKET_PORT


def chat(requests, context):
    metadata = dict(context.invocation_metadata())
    if metadata.get("authorization") != f"Bearer {SECRET}":
        context.abort(grpc.StatusCode.UNAUTHENTICATED, "bad token")
    if "compress" in metadata:
        context.set_compression(grpc.Compression.Gzip)
    context.set_trailing_metadata([("was", SECRET)])
    for request in requests:
        yield request.replace(b"token", SECRET.encode())


async def talk(socket):
    async for message in socket:
        if message == "token":
            await socket.send(f"it is {SECRET}")
            await socket.send([SECRET[:10], SECRET[10:]])
            await socket.close(1000, SECRET)
        else:
            await socket.send(message)


async def main():
    server = grpc.server(concurrent.futures.ThreadPoolExecutor(8))
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("test", {"Chat": grpc.stream_stream_rpc_method_handler(chat)})])
    pair = (FILES / "site.key").read_bytes(), (FILES / "site.pem").read_bytes()
    server.add_secure_port(f"{ADDRESS}:{GRPC_PORT}", grpc.ssl_server_credentials([pair]))
    server.add_insecure_port(f"{ADDRESS}:{GRPC_PLAIN_PORT}")
    server.start()

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(FILES / "site.pem", FILES / "site.key")

    async def check(_, headers):
        return None if headers.get("Authorization") == f"Bearer {SECRET}" else (401, [], b"")

    async with websockets.serve(talk, ADDRESS, WEBSOCKET_PORT, ssl=tls, process_request=check, max_size=None):
        await asyncio.Future()


asyncio.run(main())
