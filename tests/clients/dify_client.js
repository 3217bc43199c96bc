// Drives a server with npm's dify-client, and prints what it saw. Arguments: the base URL, and three apps' keys.
import { ChatClient, CompletionClient } from "dify-client";

const [base, chatKey, completionKey, workflowKey] = process.argv.slice(2);
const user = "node";
const chat = new ChatClient(chatKey, base);

async function eventsOf(response) {
  let text = "";
  for await (const piece of response.data.setEncoding("utf8")) text += piece;
  return text.split("\n").filter((line) => line.startsWith("data: ")).map((line) => JSON.parse(line.slice(6)));
}

const form = new FormData();
form.append("user", user);
form.append("file", new Blob(["tea"], { type: "text/plain" }), "note.txt");
const file = (await chat.fileUpload(form)).data;
const files = [{ type: "document", transfer_method: "local_file", upload_file_id: file.id }];

const first = (await chat.createChatMessage({}, "one", user, false, null, files)).data;
const id = first.conversation_id;
const events = await eventsOf(await chat.createChatMessage({}, "two", user, true, id));
await chat.messageFeedback(first.message_id, "like", user);
await chat.renameConversation(id, "Tea", user, false);
const messages = (await chat.getConversationMessages(user, id)).data.data;

console.log(
  JSON.stringify({
    opening: (await chat.getApplicationParameters(user)).data.opening_statement,
    streamed: events.filter((event) => event.event === "message").map((event) => event.answer).join(""),
    messages: messages.map((one) => [one.answer, one.feedback?.rating ?? null, one.message_files.length]),
    names: (await chat.getConversations(user)).data.data.map((one) => one.name),
    deleted: (await chat.deleteConversation(id, user)).status,
    gone: await chat.getConversationMessages(user, id).catch((error) => error.response.data.code),
    completed: (await new CompletionClient(completionKey, base).createCompletionMessage({}, user)).data.answer,
    outputs: (await new CompletionClient(workflowKey, base).runWorkflow({ a: "x" }, user)).data.data.outputs,
  }),
);
