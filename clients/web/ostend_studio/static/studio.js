// The page. All text from the server goes in as text, never as markup.
import { openCamera, openMicrophone, packed, whyNot } from "./devices.js";

const SOUND = Uint8Array.of(0), FRAME = Uint8Array.of(1), MAX_BYTES = 255 << 20;
const SIGHT = {
  NO_OBJECT: "No object is in view.",
  CLUTTERED: "Too cluttered. Use a plain background, or step aside and tick “This is the empty scene”.",
};
const $ = (selector, within = document) => within.querySelector(selector);
const cards = new Map();
const player = new Audio();
let socket, rate, lastSeen, fading;

const mode = () => $("[name=mode]:checked").value;
const open = () => socket.readyState === WebSocket.OPEN;
const send = (command) => open() && socket.send(JSON.stringify(command));
const stream = (...parts) => open() && socket.bufferedAmount < 8e6 && socket.send(new Blob(parts));

function alertIn(selector, text) {
  $(selector).textContent = text;
  $(selector).hidden = !text;
}

function play(word) {
  player.src = word.sound;
  player.play().catch(() => {});
}

function answer(names, otherwise) {
  const found = [...cards.values()].filter(({ word }) => names.includes(word.word));
  const picture = found.flatMap(({ word }) => word.pictures)[0];
  for (const card of cards.values()) card.classList.toggle("lit", found.includes(card));
  $("#answer figcaption").textContent = names.join(", ") || otherwise;
  $("#answer img").hidden = !picture;
  if (picture) $("#answer img").src = picture;
  $("#answer").hidden = false;
  clearTimeout(fading);
  fading = setTimeout(() => { $("#answer").hidden = true; }, 5000);
  return found[0]?.word;
}

function newCard() {
  const card = $("#card").content.firstElementChild.cloneNode(true);
  const act = (what, more) => {
    alertIn("#problem", "");
    send({ do: what, id: card.word.id, ...more });
  };
  $(".name", card).onchange = ({ target }) => act("label", { label: target.value });
  $(".play", card).onclick = () => play(card.word);
  $(".confirm", card).onclick = () => act("confirm");
  $(".forget", card).onclick = () => confirm(`Delete “${card.word.word}” for good?`) && act("forget");
  return card;
}

const show = {
  status({ lexicon, events, state, message }) {
    const busy = state === "queued" || state === "running" ? " · learning…" : "";
    $("#status").textContent = `Lexicon “${lexicon}” · ${events} events${busy}`;
    $("#advice").textContent = message ?? "";
    alertIn("#lost", "");
  },
  word(word) {
    const card = cards.get(word.id) ?? newCard();
    cards.set(word.id, card);
    if (card.word?.word !== word.word) $(".name", card).value = word.word;
    card.word = word;
    const merit = word.taught ? "taught" : `${word.score.toFixed(2)} bits${word.colour ? ", a colour" : ""}`;
    $(".about", card).textContent = `/${word.phones.join(" ")}/\n${merit} · ${word.examples} examples`;
    $(".pictures", card).replaceChildren(
      ...word.pictures.map((src) => Object.assign(new Image(), { src, alt: "A thing that it names" })),
    );
    $(".surface", card).hidden = !word.surface;
    if (word.surface) $(".surface", card).src = word.surface;
    Object.assign($(".confirm", card), {
      hidden: word.taught, disabled: word.confirmed, textContent: word.confirmed ? "Confirmed" : "Confirm",
    });
    if (!card.isConnected) $("#words").append(card);
  },
  words({ ids }) {
    for (const [id, card] of cards) {
      if (!ids.includes(id)) {
        card.remove();
        cards.delete(id);
      }
    }
    $("#empty").hidden = ids.length > 0;
  },
  phones({ final, interim }) {
    const spelled = (phones) => phones.map((phone) => (phone === "SIL" ? " ·" : ` ${phone}`)).join("");
    $("#final").textContent = ($("#final").textContent + spelled(final)).slice(-200);
    $("#interim").textContent = spelled(interim).trim();
  },
  sight({ outline = [], problem }) {
    $("#view polygon").setAttribute("points", outline.join(" "));
    $("#sight").textContent = problem ? SIGHT[problem] ?? SIGHT.NO_OBJECT : "";
    if (problem) lastSeen = undefined;
  },
  heard({ words }) {
    if (mode() === "try") answer(words, "No word that it knows");
  },
  seen({ words, asked }) {
    if (asked || (words.length && words.join() !== lastSeen)) {
      const word = answer(words, "Unknown");
      if (word) play(word);
    }
    lastSeen = words.join();
  },
  note({ text }) {
    $("#note").textContent = text;
    alertIn("#problem", "");
  },
  problem({ text }) {
    $("#note").textContent = "";
    alertIn("#problem", text);
    for (const card of cards.values()) $(".name", card).value = card.word.word;
  },
  lost({ text }) {
    alertIn("#lost", `${text} This page goes on trying.`);
  },
};

function setMode() {
  for (const help of document.querySelectorAll("[data-mode]")) help.hidden = help.dataset.mode !== mode();
  $("#note").textContent = "";
  lastSeen = undefined;
  send({ do: "mode", mode: mode(), label: $("#label").value });
}

function connect() {
  socket = new WebSocket(`ws://${location.host}/socket?key=${location.hash.slice(1)}`);
  socket.onopen = () => {
    setMode();
    $("#background").checked = false;
    if (rate) send({ do: "microphone", rate });
  };
  socket.onmessage = ({ data }) => {
    const news = JSON.parse(data);
    show[news.show](news);
  };
  socket.onclose = () => {
    alertIn("#lost", "The studio cannot be reached. Run “ostend studio”, and open the link that it prints.");
    setTimeout(connect, 1000);
  };
}

async function give(files) {
  alertIn("#problem", "");
  try {
    if (files.reduce((sum, file) => sum + file.size, 0) > MAX_BYTES) {
      throw new Error("Those files come to over 255 MiB. Give fewer at a time.");
    }
    send({ do: "files", files: await Promise.all(files.map(packed)) });
  } catch (error) {
    alertIn("#problem", error.message);
  }
}

$("#start").onclick = async () => {
  const problems = [];
  $("#start").hidden = true;
  try {
    // While the page plays a word, it must not hear itself.
    rate = await openMicrophone((samples) => rate && stream(SOUND, player.paused ? samples : samples.fill(0)));
    send({ do: "microphone", rate });
  } catch (error) {
    problems.push(whyNot("microphone", error));
  }
  try {
    const size = await openCamera($("#view video"), (frame) => stream(FRAME, frame));
    $("#view svg").setAttribute("viewBox", `0 0 ${size.join(" ")}`);
    $("#background").disabled = false;
  } catch (error) {
    problems.push(whyNot("camera", error));
  }
  alertIn("#problem", problems.join(" "));
};
$("#modes").onchange = $("#label").oninput = setMode;
$("#background").onchange = ({ target }) => send({ do: "background", on: target.checked });
$("#files").onchange = async ({ target }) => {
  await give([...target.files]);
  target.value = "";
};
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", name === "dragover");
    if (name === "drop") give([...event.dataTransfer.files]);
  });
}
connect();
setMode();
