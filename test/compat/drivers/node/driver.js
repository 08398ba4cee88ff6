// Drives the npm client that the argument names. driver_test.go has the protocol.
const fs = require("node:fs");
const readline = require("node:readline");

let cancel;

function prestoClient({ url, user, password, ssl, headers }) {
  const { Client } = require("presto-client");
  const client = new Client({ host: url.hostname, port: url.port, user, ssl, timeout: 0, basic_auth: password && { user, password } });
  return (query) =>
    new Promise((resolve, reject) => {
      const pages = [];
      let canceled = false;
      cancel = () => (canceled = true);
      client.execute({
        query,
        headers,
        cancel: () => canceled,
        data: (_, page) => pages.push(page),
        success: () => resolve(pages.flat()),
        error: reject,
      });
    });
}

function trinoClient({ url, user, password, ssl, headers }) {
  const { BasicAuth, Trino } = require("trino-client");
  const auth = password ? new BasicAuth(user, password) : undefined;
  const client = Trino.create({ server: url.origin, auth, ssl, extraHeaders: { "X-Trino-User": user, ...headers } });
  return async (query) => {
    const submitted = client.query(query);
    // The client yields no page, and so no id, until there are rows.
    cancel = async () => client.cancel((await submitted).iter.queryResult.id);
    const pages = [];
    for await (const page of await submitted) {
      if (page.error) throw page.error;
      pages.push(page.data ?? []);
    }
    return pages.flat();
  };
}

async function answer([url, user, password, caFile, session, ...statements]) {
  let rows = [];
  let error = "";
  try {
    const run = { "presto-client": prestoClient, "trino-client": trinoClient }[process.argv[2]]({
      url: new URL(url),
      user,
      password,
      ssl: caFile ? { ca: fs.readFileSync(caFile) } : undefined,
      headers: session ? { "X-Gateway-Session": session } : {},
    });
    for (const sql of statements) rows = await run(sql);
  } catch (e) {
    error = String(e.message).replaceAll("\n", " ");
  }
  console.log([...rows.map((row) => ["row", ...row].join("\t")), `end\t${error}`].join("\n"));
}

readline
  .createInterface({ input: process.stdin })
  .on("line", (line) => {
    const [command, ...fields] = line.split("\t");
    if (command === "cancel") cancel();
    else answer(fields);
  })
  .on("close", () => process.exit());
