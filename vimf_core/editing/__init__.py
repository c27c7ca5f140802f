"""What the editor in the browser asks for: objects, ground and a small draft after each edit."""
