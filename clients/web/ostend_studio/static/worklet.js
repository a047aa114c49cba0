// Gathers the microphone's samples into pieces of about 60 ms, as 16-bit integers.
registerProcessor("gather", class extends AudioWorkletProcessor {
  piece = new Int16Array(128 * Math.ceil(0.06 * sampleRate / 128));
  filled = 0;

  process([[samples = []]]) {
    for (const sample of samples) {
      this.piece[this.filled++] = 32767 * Math.max(-1, Math.min(1, sample));
      if (this.filled === this.piece.length) {
        this.port.postMessage(this.piece);
        this.filled = 0;
      }
    }
    return true;
  }
});
