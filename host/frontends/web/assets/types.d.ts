// The types of the JSON that the server sends.

type Markup = string | [name: string, attributes: [string, string][], children: Markup[]];
type Picture = { media_type: string; data: string };
type Message = { text: string; pictures: Picture[] };

type DiffLine = { kind: "same" | "added" | "removed" | "gap"; number: number; text: string };
type FileDiff = { path: string; remark: string; added: number; removed: number; lines: DiffLine[] };
type Diff = { files: FileDiff[]; notes: string[] };

type Call = {
  type: "call";
  agent: string | null;
  name: string;
  summary: string;
  arguments: string;
  state: "running" | "done" | "failed";
  remark: string;
  /** This is null once the call has ended, and while it waits for the user. */
  elapsed_ms: number | null;
  output: string;
  is_users: boolean;
  shows_output: boolean;
  pictures: Picture[];
  diff: Diff;
};

type Reply = { type: "reply"; reasoning: string; source: string; nodes: Markup[] };

type ReceiptLine = { verdict: "neutral" | "good" | "doubtful" | "bad"; text: string };

type Entry =
  | Call
  | { type: "user"; text: string; attached: string[]; pictures: Picture[]; turn: number | null }
  | Reply
  | {
      type: "request";
      question: string;
      asker: string | null;
      details: string[];
      diff: Diff;
      answer: string | null;
    }
  | { type: "notice"; level: "info" | "warning" | "error"; text: string }
  | { type: "report"; title: string; rows: [string, string][] }
  | { type: "receipt"; lines: ReceiptLine[] }
  | { type: "hidden" }
  | ({ type: "diff" } & Diff);

type Item = [at: number, entry: Entry];
type Ask = { id: number; item: number; choices: string[]; is_offer: boolean };
type Queued = { label: string; text: string };

type Work = {
  activity: string;
  elapsed_ms: number;
  /** While a model is asked, how long ago it was last heard from. */
  silent_ms: number | null;
  notable_silence_ms: number;
  can_be_steered: boolean;
};

type Sent =
  | { type: "accepted" | "done" }
  | { type: "needs_argument" | "copy"; value: string }
  | { type: "attach"; value: Picture };

type Update = {
  epoch: number;
  /** The index of the first item if `items` replaces all that the page has, and otherwise null. */
  first: number | null;
  items: Item[];
  model: string;
  folder: string;
  session: string | null;
  figures: string[];
  name: string | null;
  title: string;
  mode: string;
  mode_about: string;
  work: Work | null;
  queue: Queued[];
  ask: Ask | null;
  /** What the empty message box says while a question is open. */
  placeholder: string | null;
  calls_for_attention: number;
  buried_question: string | null;
  /** The `sender` of each message that the model does not have yet, whether queued or unsent. */
  waiting: string[];
  /** The `sender` of each unsent message. */
  unsent: string[];
  completions_revision: number;
  is_closed: boolean;
};

type Suggestion = { text: string; label: string; detail: string; is_final: boolean };
type Completions = { replaces: string; suggestions: Suggestion[]; preferred: number | null };
type Session = { id: string; title: string; detail: string };
type FolderListing = { path: string; parent: string | null; names: string[]; notes: string[] };

type Package = {
  name: string;
  version: string;
  description: string;
  sha256: string;
  source: string;
  pinned: boolean;
  capabilities: string[];
  tools: string[];
};

type Provider = {
  name: string;
  about: string;
  default_model: string | null;
  is_own_server: boolean;
  base_url: string | null;
  key_found: string | null;
  signs: boolean;
};

/** `variables` are those of the environment that win over what was saved. */
type Saved = { model: string; key_place: string | null; file: string; variables: string[] };
