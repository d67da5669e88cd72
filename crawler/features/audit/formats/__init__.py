"""Write reports as text, CSV, JSON, HTML, JUnit XML or GitHub's annotations. `writers` chooses."""
