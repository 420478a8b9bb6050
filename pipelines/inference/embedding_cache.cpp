#include "pipelines/inference/embedding_cache.h"

#include <sqlite3.h>

#include <chrono>
#include <memory>

#include "base/checksum.h"
#include "base/error.h"
#include "base/text.h"
#include "base/user_cache.h"

namespace impasto {
namespace {

/// Another schema gets another file, so that several releases can share the directory.
constexpr const char* kFileName = "embeddings-1.sqlite";

// The rollback journal is used because a write-ahead log does not work on network file systems. Access times have their
// own table, so that updating them does not rewrite the values. Five embeddings of width 768 fill a page.
constexpr const char* kSchema = R"(
    PRAGMA page_size = 16384;
    PRAGMA auto_vacuum = FULL;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS entries(key BLOB PRIMARY KEY, checksum INTEGER, value BLOB);
    CREATE TABLE IF NOT EXISTS accesses(key BLOB PRIMARY KEY, time INTEGER) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS accesses_by_time ON accesses(time);
    COMMIT;)";

class CorruptDatabase : public Error {
  using Error::Error;
};

int require_success(int code) {
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return code;
  // Our statements are valid, so the generic SQLITE_ERROR means a corrupt schema.
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
    throw CorruptDatabase(sqlite3_errstr(code));
  throw Error(sqlite3_errstr(code));
}

class Statement {
 public:
  Statement(sqlite3* connection, const char* sql) {
    require_success(sqlite3_prepare_v2(connection, sql, -1, std::out_ptr(statement_), nullptr));
  }

  /// Binds `parameters` and runs the statement up to its first row. Returns whether there is one.
  bool run(const auto&... parameters) {
    sqlite3_reset(statement_.get());
    [[maybe_unused]] int index = 0;
    (require_success(bind(++index, parameters)), ...);
    return require_success(sqlite3_step(statement_.get())) == SQLITE_ROW;
  }

  int64_t get_integer(int column) const { return sqlite3_column_int64(statement_.get(), column); }
  std::string get_bytes(int column) const {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
    return bytes == nullptr ? "" : std::string(bytes, sqlite3_column_bytes(statement_.get(), column));
  }

 private:
  int bind(int index, int64_t value) { return sqlite3_bind_int64(statement_.get(), index, value); }
  int bind(int index, std::string_view bytes) {
    return sqlite3_bind_blob64(statement_.get(), index, bytes.data(), bytes.size(), SQLITE_STATIC);
  }

  std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement_{nullptr, sqlite3_finalize};
};

std::string_view get_bytes(const EmbeddingCache::Key& key) {
  return {reinterpret_cast<const char*>(&key), sizeof(key)};
}

/// It covers the key too, because a corrupt B-tree can return another key's row.
int64_t compute_entry_checksum(const EmbeddingCache::Key& key, std::string_view value) {
  return static_cast<int64_t>(compute_checksum(std::string(get_bytes(key)).append(value)));
}

int64_t get_time_microseconds() {
  using namespace std::chrono;
  return duration_cast<microseconds>(system_clock::now().time_since_epoch()).count();
}

}  // namespace

/// A connection. Closing it rolls back an open transaction.
class EmbeddingCache::Database {
 public:
  explicit Database(const fs::path& file) {
    constexpr int kLockTimeoutMilliseconds = 10'000;
    require_success(sqlite3_open(file.c_str(), std::out_ptr(connection_)));
    sqlite3_busy_timeout(connection_.get(), kLockTimeoutMilliseconds);
    if (query_integer("SELECT count(*) FROM sqlite_schema") == 0) execute(kSchema);
  }

  void execute(const char* sql) { require_success(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr)); }
  Statement prepare(const char* sql) { return {connection_.get(), sql}; }

  void evict_until(int64_t max_byte_count) {
    const int64_t max_page_count = max_byte_count / query_integer("PRAGMA page_size");
    while (query_integer("PRAGMA page_count") - query_integer("PRAGMA freelist_count") > max_page_count) {
      execute(R"(DELETE FROM entries WHERE key IN (SELECT key FROM accesses ORDER BY time LIMIT 8);
                 DELETE FROM accesses WHERE key IN (SELECT key FROM accesses ORDER BY time LIMIT 8);)");
      if (sqlite3_changes(connection_.get()) == 0) return;
    }
  }

 private:
  int64_t query_integer(const char* sql) {
    Statement statement = prepare(sql);
    statement.run();
    return statement.get_integer(0);
  }

  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> connection_{nullptr, sqlite3_close};
};

EmbeddingCacheSettings EmbeddingCacheSettings::read_environment() {
  constexpr double kMaxGigabytes = 1e6;
  const std::string limit = get_env({"IMPASTO_EMBEDDING_CACHE_GB"}, "8");
  const double gigabytes = parse_number(trim(limit)).value_or(-1);
  require<UsageError>(gigabytes >= 0, "IMPASTO_EMBEDDING_CACHE_GB is '{}', but must be a number of gigabytes, or 0",
                      limit);
  const fs::path directory = get_env({"IMPASTO_EMBEDDING_CACHE"}, get_user_cache_directory("embeddings"));
  if (directory.empty()) return {};
  return {fs::absolute(directory), static_cast<int64_t>(std::min(gigabytes, kMaxGigabytes) * 1e9)};
}

std::vector<std::string> EmbeddingCache::find(std::span<const Key> keys, Observer& observer) const {
  std::vector<std::string> values(keys.size());
  const int64_t now = get_time_microseconds();
  const auto find_values = [&](Database& database) {
    std::vector<Key> outdated_keys;
    database.execute("BEGIN");
    {
      Statement select =
          database.prepare("SELECT checksum, value, time FROM entries JOIN accesses USING(key) WHERE key = ?");
      for (size_t index = 0; index < keys.size(); ++index) {
        if (!select.run(get_bytes(keys[index]))) continue;
        std::string value = select.get_bytes(1);
        if (select.get_integer(0) != compute_entry_checksum(keys[index], value)) continue;
        values[index] = std::move(value);
        if (select.get_integer(2) <= now - 1'000'000 * settings_.access_time_resolution_seconds)
          outdated_keys.push_back(keys[index]);
      }
    }
    database.execute("COMMIT");
    if (outdated_keys.empty()) return;
    database.execute("BEGIN IMMEDIATE");
    Statement update = database.prepare("UPDATE accesses SET time = ? WHERE key = ?");
    for (const Key& key : outdated_keys) update.run(now, get_bytes(key));
    database.execute("COMMIT");
  };
  if (!keys.empty()) access_database(find_values, observer);
  return values;
}

void EmbeddingCache::insert(std::span<const Entry> entries, Observer& observer) const {
  const auto insert_entries = [&](Database& database) {
    database.execute("BEGIN IMMEDIATE");
    Statement insert_value = database.prepare("REPLACE INTO entries VALUES(?, ?, ?)");
    Statement insert_time = database.prepare("REPLACE INTO accesses VALUES(?, ?)");
    for (const auto& [key, value] : entries) {
      insert_value.run(get_bytes(key), compute_entry_checksum(key, value), value);
      insert_time.run(get_bytes(key), get_time_microseconds());
    }
    database.evict_until(settings_.max_byte_count);
    database.execute("COMMIT");
  };
  if (!entries.empty()) access_database(insert_entries, observer);
}

void EmbeddingCache::access_database(const std::function<void(Database&)>& function, Observer& observer) const {
  if (settings_.max_byte_count == 0) return;
  const fs::path file = settings_.directory / kFileName;
  std::error_code ignored;  // SQLite then fails to open the file.
  // Embeddings disclose what the user's images show.
  if (fs::create_directories(settings_.directory, ignored))
    fs::permissions(settings_.directory, fs::perms::owner_all, ignored);
  std::string message;
  try {
    Database database(file);
    return function(database);
  } catch (const CorruptDatabase& error) {
    fs::remove(file, ignored);
    message = fmt::format("discarding the corrupt embedding cache {}: {}", file.string(), error.what());
  } catch (const Error& error) {
    message = fmt::format("cannot update the embedding cache {}: {}. IMPASTO_EMBEDDING_CACHE selects another directory",
                          file.string(), error.what());
  }
  if (!has_reported_error_.exchange(true)) observer.note(message);
}

}  // namespace impasto
