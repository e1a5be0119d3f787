// The server's HTTP API.

export function useKey(key) {
  sessionStorage.setItem("key", key);
}

async function send(path, body, signal) {
  const key = sessionStorage.getItem("key");
  const response = await fetch(`v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    body: JSON.stringify(body),
    signal,
  }).catch((error) => {
    throw signal?.aborted ? error : new Error("The server does not answer. Is it still running?");
  });
  if (!response.ok) {
    const { error } = await response.json();
    throw Object.assign(new Error(error.message), { status: response.status });
  }
  return response;
}

export async function list(path, body) {
  return (await (await send(path, body)).json()).data;
}

/** The choices of a streamed completion, with the prompt. */
export async function* complete(request, signal) {
  const response = await send("completions", { ...request, stream: true, echo: true }, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const { done, value } = await reader.read();
    if (done) throw new Error("The answer was cut short.");
    const events = (unfinished + value).split("\n\n");
    unfinished = events.pop();
    for (const data of events.map((event) => event.slice("data: ".length))) {
      if (data === "[DONE]") return;
      const { choices, error } = JSON.parse(data);
      if (error) throw new Error(error.message);
      yield* choices;
    }
  }
}
