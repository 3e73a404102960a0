"""IEEE C37.118.2: its frames, captures of them, a concentrator and a server for replays."""
