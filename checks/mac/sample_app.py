"""Briefcase's test of the sample app: it starts the app, and does what its three buttons do."""

import re
import traceback

from kilndemo.app import KilnDemo


class TriedDemo(KilnDemo):
    async def on_running(self):
        try:
            await self.use_each_screen()
            status = 0
        except Exception:
            traceback.print_exc()
            status = 1
        # Briefcase reads the status from the log.
        print(f">>>>>>>>>> EXIT {status} <<<<<<<<<<", flush=True)

    async def use_each_screen(self):
        await self.classify()
        await self.complete()
        await self.fine_tune()
        print(self.labels.value, self.sentence.value, self.losses.value, sep="\n")
        assert len(self.labels.value.splitlines()) == 3
        assert len(self.sentence.value) > len(self.start.value)
        first, *_, last = map(float, re.findall(r"loss (\S+)", self.losses.value))
        assert last < first


TriedDemo("Kiln Demo", "com.example.kilndemo").main_loop()
