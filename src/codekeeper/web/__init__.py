"""The web app is the front end for people: pages and forms on the same core that the tools use."""
