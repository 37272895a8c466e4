// Requests. Addresses are relative, so they carry the token and work through a tunnel.

/** What the server could not do, in words for the user. */
export class Refusal extends Error {}

/** The server does not answer. */
export class Silence extends Refusal {
  constructor() {
    super(
      "cytoteach has stopped. Your work is saved: run the same command again, and open the address that it prints.",
    );
  }
}

/**
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>} JSON, or an ArrayBuffer.
 */
export async function ask(path, body) {
  const post = body && {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  };
  let answer;
  try {
    const response = await fetch(`api/${path}`, post);
    const isBinary = response.headers.get("content-type") === "application/octet-stream";
    answer = await (isBinary ? response.arrayBuffer() : response.json());
  } catch {
    throw new Silence();
  }
  if (answer?.refusal) throw new Refusal(answer.refusal);
  return answer;
}

/**
 * Asks until the server has the answer. Gives null once `stillWanted` says no.
 * @param {string} path
 * @param {object} body
 * @param {(share: number | null) => boolean} stillWanted
 */
export async function askPatiently(path, body, stillWanted) {
  for (let share = null; stillWanted(share); ) {
    const answer = await ask(path, body);
    if (answer?.pending === undefined) return stillWanted(null) ? answer : null;
    share = answer.pending;
  }
  return null;
}

/**
 * Wraps `work` so that it never overlaps itself: calls during a run make one more run afterwards.
 * @param {() => Promise<void>} work
 */
export function latest(work) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await work();
      }
    } finally {
      running = false;
    }
  };
}
