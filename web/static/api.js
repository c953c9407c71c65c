// Requests to the inspector's Go side.

const token = new URLSearchParams(location.search).get('token');

// parse reads JSON and keeps the text of each number that a float would alter.
// Only JSON.stringify spells those, so it spells every value that is shown.
export const parse = text =>
  JSON.parse(text, (_, value, { source }) => (typeof value === 'number' && String(value) !== source ? JSON.rawJSON(source) : value));

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
    this.lacking = status === 501; // the server has no such command
    this.unreachable = status === 0 || status === 401 || status === 502;
    this.unanswered = status === 0 || status >= 502; // the program may have done it all the same
  }
}

// unbounded is the signal for a slow operation, to which only the Go side sets a limit.
export const unbounded = null;

export async function ask(operation, args = {}, signal = AbortSignal.timeout(15000)) {
  let response, text;
  try {
    response = await fetch(operation, {
      method: 'POST',
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      body: JSON.stringify(args),
      signal,
    });
    text = await response.text();
  } catch {
    throw new Refusal(0, 'the inspector does not answer');
  }
  if (!response.ok) throw new Refusal(response.status, text.trim());
  return parse(text);
}

// ifOffered is ask, but yields null where the server lacks the command.
export const ifOffered = (operation, args) =>
  ask(operation, args).catch(error => {
    if (!error.lacking) throw error;
    return null;
  });

export const sleep = ms => new Promise(resolve => setTimeout(resolve, ms));

// serial returns a function that asks for a run of task, which must not throw.
// Runs never overlap, and the requests made during one share the next. After
// each it rests for rest times as long as it took, to spare a busy program.
export function serial(task, rest = 0) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      const start = performance.now();
      await task();
      await sleep(Math.min(5000, rest * (performance.now() - start)));
    }
    running = false;
  };
}
