// Streams raw 16-bit, 16 kHz mono sound from standard input, and prints each word that is heard.
// It needs nothing of Ostend's but the .proto files.
//
//   arecord -q -f S16_LE -r 16000 -t raw | node listen.js 127.0.0.1:7350 toys
import { Transform } from "node:stream";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const [address = "127.0.0.1:7350", lexicon = "default"] = process.argv.slice(2);
const protos = fileURLToPath(new URL("../../protos", import.meta.url));
const definition = protoLoader.loadSync("ostend/v1/lexicon.proto", {
  includeDirs: [protos], longs: Number, defaults: true,
});
const { LexiconService } = grpc.loadPackageDefinition(definition).ostend.v1;

const metadata = new grpc.Metadata();
if (process.env.OSTEND_TOKEN) metadata.set("authorization", `Bearer ${process.env.OSTEND_TOKEN}`);
const options = { "grpc.enable_http_proxy": 0 };
const call = new LexiconService(address, grpc.credentials.createInsecure(), options).streamingListen(metadata);

call.on("data", ({ word: { word, start, score } }) => {
  console.log(`${(start.seconds + start.nanos / 1e9).toFixed(2)} s  ${word}  ${score.toFixed(2)}`);
});
call.on("error", (error) => {
  console.error(error.details);
  process.exit(1);
});

call.write({ config: { lexicon } });
const asMessages = new Transform({
  readableObjectMode: true,
  transform: (audio, _, done) => done(null, { audio }),
});
process.stdin.pipe(asMessages).pipe(call);
