// Streams a run's text over gRPC, and resumes it when the connection drops.
//
//   npm ci
//   TAILRACE_API_KEY=app-... node client.js "Where is my order?" '{"customer": "Ada"}'
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const PATIENCE_MS = 60_000;
const PASSING = [grpc.status.UNAVAILABLE, grpc.status.DEADLINE_EXCEEDED];

const protos = fileURLToPath(new URL("../../../protos", import.meta.url));
const definition = loadSync("tailrace/runs/v1/service.proto", { includeDirs: [protos], enums: String, defaults: true });
const { RunService } = grpc.loadPackageDefinition(definition).tailrace.runs.v1;

const runs = new RunService(process.env.TAILRACE_GRPC ?? "127.0.0.1:50051", grpc.credentials.createInsecure(), {
  "grpc.max_receive_message_length": -1, // An event holds a node's values, which may pass the default of 4 MiB.
  "grpc.initial_reconnect_backoff_ms": 100,
  "grpc.max_reconnect_backoff_ms": 2000,
});
const metadata = new grpc.Metadata();
metadata.set("authorization", `Bearer ${process.env.TAILRACE_API_KEY}`);

// Each event of the run, once, up to its end or pause.
async function* events(request) {
  // A start that is cut off may or may not have been stored. With the same key, asking again never makes a second run.
  const start = { ...request, idempotencyKey: randomUUID() };
  let runId, after;
  let heardAt = Date.now();
  for (;;) {
    // The deadline ends only this call, not the run. It is how a connection that died without a word is noticed.
    const options = { deadline: Date.now() + PATIENCE_MS / 2 };
    const call = runId
      ? runs.followRun({ runId, user: request.user, after }, metadata, options)
      : runs.startRun(start, metadata, options);
    try {
      for await (const response of call) {
        heardAt = Date.now();
        runId ??= response.run.id;
        for (const event of response.events) {
          after = event.id;
          yield event;
          if (event.runFinished || event.runPaused) return;
        }
      }
    } catch (error) {
      if (!PASSING.includes(error.code) || Date.now() - heardAt > PATIENCE_MS) throw error;
    } finally {
      call.cancel();
    }
    await sleep(200);
  }
}

const [query = "", inputsJson = "{}"] = process.argv.slice(2);
try {
  for await (const event of events({ user: "example", query, inputsJson })) {
    if (event.textChunk) process.stdout.write(event.textChunk.text);
    if (event.textReplaced) process.stdout.write(`\n[The answer starts again.]\n${event.textReplaced.text}`);
    if (event.runPaused) throw new Error("The run waits for a person.");
    if (event.runFinished?.status === "STATUS_FAILED") throw new Error(event.runFinished.error);
  }
  console.log();
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  runs.close();
}
