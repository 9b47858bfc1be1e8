"""A Flask shop that serves itself over loopback HTTP. Usage: service.py REQUESTS"""

import http.client
import json
import logging
import os
import sqlite3
import sys

from flask import Flask, jsonify, render_template, request, session
from jinja2 import DictLoader
from werkzeug.serving import make_server

PAGE = """<ul>{% for item in items %}<li><a href="{{ url_for('item', number=item.id) }}">
{{ item.name | title }}</a> {{ '%.2f' | format(item.price) }}{% endfor %}</ul>"""

app = Flask(__name__)
app.secret_key = "only for a benchmark"
app.jinja_loader = DictLoader({"items.html": PAGE})
database = sqlite3.connect(":memory:")
database.row_factory = sqlite3.Row
database.execute("create table items (id integer primary key, name, price)")
database.executemany(
    "insert into items values (?, ?, ?)",
    ((number, f"item number {number}", number * 37 % 1000 / 10) for number in range(2000)),
)


@app.get("/items")
def items():
    query = "select * from items where name like ? order by price limit 40"
    rows = database.execute(query, [f"%{request.args['q']}%"])
    return render_template("items.html", items=[dict(row) for row in rows])


@app.get("/items/<int:number>")
def item(number):
    return jsonify(dict(database.execute("select * from items where id = ?", [number]).fetchone()))


@app.post("/basket")
def basket():
    session["basket"] = request.get_json()
    return jsonify(count=len(session["basket"]))


def shop(port, count):
    """The client is another process, which runs no code of the service's."""
    basket_json = json.dumps(list(range(50)))
    for number in range(count):
        method, path, body = [
            ("GET", f"/items?q={number % 10}", None),
            ("GET", f"/items/{number % 2000}", None),
            ("POST", "/basket", basket_json),
        ][number % 3]
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request(method, path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        assert response.status == 200 and response.read()
        connection.close()


def main(count):
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, app)
    if not os.fork():
        shop(server.port, count)
        os._exit(0)
    for _ in range(count):
        server.handle_request()
    assert os.wait()[1] == 0


main(int(sys.argv[1]))
