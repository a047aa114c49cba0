// The microphone and the camera. Each may be had without the other.
const SIDE = 320;

export async function openMicrophone(onSamples) {
  const stream = await navigator.mediaDevices.getUserMedia({
    audio: { noiseSuppression: false, autoGainControl: false, echoCancellation: false },
  });
  const context = new AudioContext();
  await context.audioWorklet.addModule("worklet.js");
  const gather = new AudioWorkletNode(context, "gather", {
    numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit",
  });
  gather.port.onmessage = ({ data }) => onSamples(data);
  context.createMediaStreamSource(stream).connect(gather);
  return context.sampleRate;
}

export async function openCamera(video, onFrame) {
  video.srcObject = await navigator.mediaDevices.getUserMedia({ video: true });
  await video.play();
  const scale = SIDE / Math.max(video.videoWidth, video.videoHeight);
  const size = [video.videoWidth, video.videoHeight].map((side) => Math.round(side * scale));
  const canvas = new OffscreenCanvas(...size);
  setInterval(async () => {
    canvas.getContext("2d").drawImage(video, 0, 0, ...size);
    onFrame(await canvas.convertToBlob({ type: "image/jpeg", quality: 0.9 }));
  }, 250);
  return size;
}

export function whyNot(device, error) {
  return error.name === "NotAllowedError"
    ? `The ${device} was not allowed. Allow it beside the address bar and reload, or use files.`
    : `No ${device} could be opened. Plug one in or close what is using it and reload, or use files.`;
}

export async function packed(file) {
  const url = await new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new Error(`${file.name} cannot be read. Drop files, not a folder.`));
    reader.readAsDataURL(file);
  });
  const picture = file.type.startsWith("image/") || /\.hei[cf]$/i.test(file.name);
  const kind = picture ? "picture" : file.type.startsWith("video/") ? "video" : "sound";
  return { kind, data: url.slice(url.lastIndexOf(",") + 1) };
}
